// The parts of the API's answers that the page reads. Only the type checker sees this file.

type Resources = Record<string, string | undefined>;
type Severity = "error" | "warning" | "info";
type Answer<T> = T & { asOf: AsOf };
type Params = Record<string, string | number | boolean | undefined>;
type Child = Node | string | false | null | undefined | Child[];

interface AsOf { seq: number; time: string; synced: boolean }
interface Key { group: string; kind: string; namespace: string; name: string }
interface Page<T> { items: T[]; unknown?: string[] }

interface Finding {
  id: string; reason: string; severity: Severity; object: Key;
  message: string; fix: string; patch?: unknown; since: string | null; accepted?: string;
}

interface Bounds { target: Resources; lowerBound: Resources; upperBound: Resources }
interface Vpa extends Key {
  target: Key | null; mode: string | null; active: boolean; created: string | null;
  recommendation: { containerRecommendations: (Bounds & { containerName: string })[] } | null;
}
interface OwnerLink extends Key { state: string; detail?: string }
interface VpaDetail extends Vpa { ownerChain: OwnerLink[]; object: unknown }
interface Pod extends Key { node: string | null; phase: string | null }
interface Overlap { target: Key; vpas: Key[]; winner: Key | null }

interface Point extends Bounds { seq: number; time: string; requests: Resources; approximate: boolean }
interface ContainerSeries { name: string; requests: Resources; points: Point[]; ends?: { seq: number; time: string }[] }

interface FieldChange { path: string; from: unknown; to: unknown; item?: string }
interface User { name: string; groups: string[]; impersonatedBy: string | null; via: string; certain: boolean }
interface LogEvent extends Key {
  seq: number; time: string; type: "Added" | "Modified" | "Deleted" | "Gap";
  inferred: boolean; initial?: boolean; caughtUp?: boolean; objectTime?: string; manager: string | null; changes: FieldChange[];
  gap?: { reason: string; since: string | null };
  user: User | null; message?: string; writes?: { time: string; verb: string; user: User }[]; moreWrites?: number;
}

interface Source { kind: string; group: string; namespace: string; state: string; lastContact: string | null; error: string | null }
interface Status {
  version: string; sources: Source[]; unverified: string[];
  config: { error: string | null; warnings?: string[] };
  store: { diskBytes: number; maxDiskBytes: number | null; error: string | null };
  retention: Record<string, {
    time: string; othersSince?: string; cut?: { namespace: string; time: string }[]; lost?: { since: string; until: string }[];
  }>;
}

/** What a view gives the frame around it. */
interface View { title: string; asOf: AsOf; content: Child }
/** A stretch of time, in milliseconds since 1970. */
interface Span { from: number; to: number }
