// The parts of the API's answers that the page reads. Only the type checker sees this file.

type Resources = Record<string, string | undefined>;
type Resource = "cpu" | "memory";
type Severity = "error" | "warning" | "info";
type Answer<T> = T & { asOf: AsOf };
type Params = Record<string, string | number | boolean | undefined>;
type Child = Node | string | false | null | undefined | Child[];

interface AsOf { seq: number; time: string; synced: boolean; example?: boolean; fromFiles?: boolean }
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
interface Next { action: string; reason: string; message: string }
interface Pod extends Key {
  node: string | null; state: string | null; oomKilled: string[]; next: Next;
  requests: Record<string, Resources>; limits: Record<string, Resources | undefined>;
}
interface Overlap { target: Key; vpas: Key[]; winner: Key | null }

type Verdict = "Safe" | "Risky" | "Unknown";
interface Tally { firstPass: number; total: number }
interface RequestChange { freed: number | null; added: number | null }
interface ContainerResources { name: string; requests: Resources; limits: Resources }
interface Plan extends Record<Resource, RequestChange> {
  vpa: Key; mode: string | null; verdict: Verdict; pods: number | null; learning?: Learning;
  containers: ContainerResources[]; nextPod: { containers: ContainerResources[]; refused: string | null } | null;
  evictions: Tally | null; resizes: Tally | null; next: (Next & { pods: number })[];
  risks: { reason: string; message: string }[]; findings: Finding[]; assumed?: string[]; unknown?: string[];
}

type Balance =
  Record<"requested" | "recommended" | "excess" | "shortfall" | "uncovered" | "undetermined", number | null>;
interface Workload extends Key, Record<Resource, Balance> {
  vpa: Key | null; mode: string | null; vpaUnknown?: string; pods: number | null;
  fromTemplate?: boolean; approximate?: boolean; containers: Learner[];
}
interface Totals extends Record<Resource, Balance> { namespace?: string; workloads: number; pods: number | null }
interface Sizing extends Page<Workload> { totals: Totals[]; total: Totals }

interface Point extends Bounds {
  seq: number; time: string; requests: Resources; templateRequests: Resources; limits?: Resources;
  fromTemplate?: boolean; approximate: boolean;
}
interface ContainerSeries { name: string; points: Point[]; ends?: { seq: number; time: string }[] }

interface FieldChange { path: string; from: unknown; to: unknown; item?: string }
interface User { name: string; groups: string[]; impersonatedBy: string | null; via: string; certain: boolean }
interface LogEvent extends Key {
  seq: number; time: string; type: "Added" | "Modified" | "Deleted" | "Gap";
  inferred: boolean; initial?: boolean; caughtUp?: boolean; objectTime?: string;
  manager: string | null; changes: FieldChange[];
  gap?: { reason: string; since: string | null; until?: string };
  user: User | null; message?: string;
}

interface TimelineItem {
  seq: number; time: string; type: string; message: string; object: Key; user: User | null; since?: string;
  inferred?: boolean; caughtUp?: boolean; objectTime?: string; cause?: { reason: string; message: string } | null;
}

interface Source {
  kind: string; group: string; namespace: string; state: string; lastContact: string | null; error: string | null;
}
interface Component {
  role: string; state: string; deployment: Key | null; version: string | null; leaseLapsed?: string;
  settings: { name: string; value: string; basis: string }[];
}
interface Shipping {
  clusterName: string; seq: number; time: string; error: string | null; cause: string | null; gaps: number;
}
interface Peer {
  url: string; state: string; error: string | null; lastContact: string | null;
  seeded: boolean; events: number; claims: number;
}
interface Status {
  version: string; sources: Source[]; unverified: string[];
  installation: { components: Component[] } | null; export?: Shipping; peers?: Peer[];
  config: { error: string | null; warnings?: string[] };
  store: { diskBytes: number; maxDiskBytes: number | null; error: string | null };
  clock?: { error: string | null };
  retention: Record<string, {
    time: string; othersSince?: string;
    cut?: { namespace: string; time: string }[]; lost?: { since: string; until: string }[];
  }>;
}

/** What a view gives the frame around it. */
interface View {
  title: string; asOf: AsOf; content: Child;
  /** A part has failed, so the view is loaded again. */
  isIncomplete?: boolean;
  /** The view ignores the moment. */
  isPresent?: boolean;
  /** For the header: a word and its tone, where something is wrong. */
  alarm?: [string, string];
  /** In milliseconds. */
  reloadsAfter?: number;
}
/** Why a view is being shown. */
interface Occasion {
  /** In a row so far. */
  failures?: number;
  /** The old view is not dimmed while the new one loads. */
  isQuiet?: boolean;
  remark?: Child;
  /** The text that the moment was read from. */
  typed?: string;
  /** Back or Forward has led to it. */
  visit?: Visit;
}
/** How a reader left a view. */
interface Visit { opened: Map<string, number>; restore: () => void }
/** A heading, what draws a cell, and a style. A `long` cell gets a line of its own in a narrow table. */
type Column<T> = [string, (item: T) => Child, ("sorted" | "long")?];
/** How a list is drawn: `size` items at a time. One that is not all fetched has its `total`, and is told its `need`. */
interface Steps { name: string; size: number; total?: number; need?: (count: number) => void }
interface Trouble { severity: "error" | "warning"; title: string; text: string }
/** What a view is about. `time` is in milliseconds since 1970. */
interface Moment { seq: number; time: number; isPast: boolean }
/** An item of the timeline, with the VPA's own event if it tells of one. */
interface Entry extends TimelineItem { event?: LogEvent }
/** A stretch of time, in milliseconds since 1970. */
interface Span { from: number; to: number }
/** A stretch in which one resource's numbers stay the same. NaN is none. */
interface Step extends Span {
  seq: number; endSeq: number; target: number; lower: number; upper: number; request: number; template: number;
  limit: number; approximate: boolean; fromTemplate: boolean;
}
/** What a VPA's charts have in common. `end` is where the last step ends. */
interface ChartFrame {
  entries: Entry[]; span: Span; end: number; moment: Moment; isInstant: boolean; zoom: (span: Span) => void;
}
