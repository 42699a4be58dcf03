// The parts of the API's answers that the page reads. Only the type checker sees this file.

type Resources = Record<string, string | undefined>;
type Resource = "cpu" | "memory";
type Severity = "error" | "warning" | "info";
type Answer<T> = T & { asOf: AsOf };
type Params = Record<string, string | number | boolean | undefined>;
type Child = Node | string | false | null | undefined | Child[];

interface AsOf { seq: number; time: string; synced: boolean; example?: boolean }
interface Deletion { seq: number; time: string; withPodsAt?: number }
interface ProblemBody { detail: string; code?: string; deleted?: Deletion }
interface Key { group: string; kind: string; namespace: string; name: string }
interface Page<T> { items: T[]; unknown?: string[] }

interface Finding {
  id: string; reason: string; severity: Severity; object: Key;
  message: string; fix: string; patch?: unknown; since: string | null; accepted?: string;
}

interface Bounds { target: Resources; lowerBound: Resources; upperBound: Resources }
interface Vpa extends Key {
  target: Key | null; mode: string | null; active: boolean; created: string | null; deleted?: Deletion;
  recommendation: { containerRecommendations: (Bounds & { containerName: string })[] } | null;
}
interface OwnerLink extends Key { state: string; detail?: string }
interface Learning { since: string | null; samples: number; seconds: number; reset?: string; tentative: boolean }
interface Learner { name: string; learning?: Learning }
interface VpaDetail extends Vpa { containers: Learner[]; ownerChain: OwnerLink[]; object: unknown }
interface Pod extends Key { node: string | null; state: string | null; oomKilled: string[]; requests: Record<string, Resources> }
interface Overlap { target: Key; vpas: Key[]; winner: Key | null }

type Balance = Record<"requested" | "recommended" | "excess" | "shortfall" | "uncovered" | "undetermined", number | null>;
interface Workload extends Key, Record<Resource, Balance> {
  vpa: Key | null; mode: string | null; vpaUnknown?: string; pods: number | null; fromTemplate?: boolean; approximate?: boolean;
  containers: Learner[];
}
interface Totals extends Record<Resource, Balance> { namespace?: string; pods: number | null }
interface Sizing extends Page<Workload> { totals: Totals[]; total: Totals }

interface Point extends Bounds {
  seq: number; time: string; requests: Resources; templateRequests: Resources; fromTemplate?: boolean; approximate: boolean;
}
interface ContainerSeries { name: string; points: Point[]; ends?: { seq: number; time: string }[] }

interface FieldChange { path: string; from: unknown; to: unknown; item?: string }
interface User { name: string; groups: string[]; impersonatedBy: string | null; via: string; certain: boolean }
interface LogEvent extends Key {
  seq: number; time: string; type: "Added" | "Modified" | "Deleted" | "Gap";
  inferred: boolean; initial?: boolean; caughtUp?: boolean; objectTime?: string; manager: string | null; changes: FieldChange[];
  gap?: { reason: string; since: string | null; until?: string };
  user: User | null; message?: string;
}

interface TimelineItem {
  seq: number; time: string; type: string; message: string; object: Key; user: User | null; since?: string;
  inferred?: boolean; caughtUp?: boolean; objectTime?: string; cause?: { reason: string; message: string } | null;
}

interface Source { kind: string; group: string; namespace: string; state: string; lastContact: string | null; error: string | null }
interface Status {
  version: string; sources: Source[]; unverified: string[];
  config: { error: string | null; warnings?: string[] };
  store: { diskBytes: number; maxDiskBytes: number | null; error: string | null };
  clock?: { error: string | null };
  retention: Record<string, {
    time: string; othersSince?: string; cut?: { namespace: string; time: string }[]; lost?: { since: string; until: string }[];
  }>;
}

/** What a view gives the frame around it. An incomplete one is loaded again, and some ignore the moment. */
interface View { title: string; asOf: AsOf; content: Child; isIncomplete?: boolean; isPresent?: boolean }
/** What a view is about. `time` is in milliseconds since 1970. */
interface Moment { seq: number; time: number; isPast: boolean }
/** An item of the timeline, with the VPA's own event if it tells of one. */
interface Entry extends TimelineItem { event?: LogEvent }
/** A stretch of time, in milliseconds since 1970. */
interface Span { from: number; to: number }
/** A stretch in which one resource's numbers stay the same. NaN is none. */
interface Step extends Span {
  seq: number; endSeq: number; target: number; lower: number; upper: number; request: number; template: number;
  approximate: boolean; fromTemplate: boolean;
}
/** What a VPA's charts have in common. `end` is where the last step ends. */
interface ChartFrame { entries: Entry[]; span: Span; end: number; moment: Moment; isInstant: boolean; zoom: (span: Span) => void }
