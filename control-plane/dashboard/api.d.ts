/** The parts of the HTTP API's answers that the pages read. */
declare namespace Api {
  type Json = null | boolean | number | string | Json[] | JsonMap;
  type JsonMap = { [key: string]: Json };

  interface Totals {
    calls: number;
    fallback_calls: number;
    offloaded_calls: number;
    input_tokens: number;
    output_tokens: number;
    cache_read_tokens: number;
    cache_write_tokens: number;
    tokens: number;
    unpriced_calls: number;
    estimated_attempts: number;
    cost_usd: number | null;
  }

  interface Series {
    window: { since: string };
    totals: Totals;
    lost_calls: number;
    rows: { name: string; totals: Totals }[];
    leaders: number;
    periods: Record<string, Totals[]>;
  }

  interface Key {
    name: string;
    status: string;
    budget: { usd: number; per: string } | null;
    spent_usd: number | null;
  }

  interface Provider {
    id: string;
    account: string;
    enabled: boolean;
    drain: boolean;
    wire: string;
    tools: boolean;
    networks: string[] | null;
    models: Record<string, string>;
    availableModels: string[];
    reachable: boolean | null;
    keyMissing: boolean;
  }

  type Route = { provider: string; complexity: string; offload: boolean };
  type Hop = { provider: string; when?: { network: string[] } };
  type Outcome = { chain: string[]; offloadedFrom: string | null; refusal: string | null; now: string | null };
  type Problem = { file: string; line: number | null; path: string; reason: string; suggestion: string | null };

  interface Config {
    configVersion: string;
    error: string | null;
    readOnly: string | null;
    warnings: Problem[];
    operator: { name: string; role: string };
    documents: { routing: Json; fallback: Json };
    providers: Provider[];
    routes: Record<string, Route>;
    defaults: Record<string, Route>;
    semanticRouting: {
      enabled: boolean;
      offloadBands: string[];
      targets: { provider: string; requireNetwork: string | null; enabled: boolean; scope?: string[] }[];
    };
    fallback: { chains: Record<string, Hop[]>; retryOn: string[] };
    resolves: Record<string, Outcome>;
    runtime: { network: string; envoys: { node: string; configVersion: string | null }[] };
  }

  type Preview = { changes: string[]; adminOnly: string[]; diff: string; config: Config };
  type Saved = { configVersion: string; served: boolean };
  type Entry = {
    version: string;
    previousVersion: string | null;
    at: string;
    by: string;
    action: string;
    note: string;
    changes: string[];
  };
  type Offload = { clients: Record<string, { enabled: boolean; scope: string }>; subagents: Record<string, string> };

  interface Replay {
    calls: number;
    unchanged: number;
    moved: number;
    refused: number;
    admitted: number;
    cost: { beforeUsd: number; afterUsd: number; changeUsd: number; unpricedCalls: number };
    changes: { kind: string; route: string; from: string; to: string; calls: number; changeUsd: number | null }[];
  }

  type Counts = Record<"calls" | "tokens" | `${"fallback" | "offloaded" | "failed" | "refused"}_calls`, number>;
  type Served = Counts & { route_key: string; provider: string; model: string; reconstructed_calls: number };

  interface Behaviour {
    totals: Counts & { unrecorded_calls: number; lost_calls: number };
    perRoute: Served[];
    fallbackEdges: { from: string; to: string; count: number; errors: Record<string, number> }[];
    skipReasons: { provider: string; reason: string; kind: string; count: number }[];
    offloadSkips: { reason: string; count: number }[];
    classifierNotes: { note: string; count: number }[];
  }

  type Skip = { provider: string; model: string | null; reason: string; kind: string };
  type Attempt = { provider: string; model: string; credential?: string; ms: number; status: number; error?: string };

  interface Call
    extends Record<"id" | "timestamp" | "operation" | "key" | "agent" | "job" | "project" | "task_id", string>,
      Record<"route_key" | "route_band" | "band_source" | "offloaded_from" | "routing_source", string>,
      Record<"provider" | "model" | "outcome" | "error" | "network" | "config_version", string>,
      Record<`${"input" | "output" | "cache_read" | "cache_write"}_tokens` | "status" | "latency_ms", number> {
    route_step: number;
    chain_position: number | null;
    first_token_ms: number | null;
    tokens_estimated: boolean;
    total_cost_usd: number | null;
    facts: { smart?: Json } | null;
    attempt_trail: { attempts: Attempt[]; skipped?: Skip[]; offloadSkipped?: string; classifier?: string };
  }

  interface Scorecard
    extends Record<"total" | "predicted_cost" | "predicted_quality" | "reliability" | "latency_penalty", number> {
    model: string;
    continuity_bias: number;
    below_quality_gate: boolean;
  }

  interface Judge {
    gate: string;
    shadow: boolean;
    owns_tier: boolean;
    answered?: boolean;
    model?: string;
    tier?: string | null;
    probabilities?: Record<string, number>;
    latency_ms?: number;
    cost?: number | null;
    error?: string;
  }

  interface Smart {
    routing_complexity: number;
    routing_confidence: number;
    routing_tier: string;
    routing_reasoning: string;
    routing_cost_estimate: number | null;
    resolved_model: string | null;
    prompt?: string | null;
    feedback?: string | null;
    routing: {
      mode: string;
      judge: Judge;
      signal_votes?: Record<string, { complexity: number; confidence: number } | null>;
      scorecards?: Scorecard[];
    };
  }

  interface Explanation {
    request: { network: string };
    route: Record<
      "matchedKey" | "complexity" | "complexitySource" | "offloadedFrom" | "offloadSkipped",
      string | null
    > & {
      step: number | null;
    };
    chain: { provider: string; model: string; wire: string; available: boolean; timeoutMs: number }[];
    skipped: Skip[];
    refusal: { status: number; code: string; message: string } | null;
    summary: string;
    smart: Smart | null;
  }

  type Figure<T> = { value: T; reference: boolean } | null;

  interface Candidate {
    spec: string;
    pools: string[];
    capability: { name: string; signals: Record<string, number> } | null;
    capabilityMatch: { match: string } | null;
    scores: { raw: number | null; cap: number; ops: number; meta: number; fit: number };
    price: Figure<{ input: number; output: number }>;
    context: Figure<number>;
    health: { verdict: string; p95Ms: number | null; jitterMs: number | null; uptimePct: number | null };
    observed: { calls: number; successPct: number | null };
    credential: { label: string | null; state: string };
    breaker: { open: boolean; lastError: string | null; cooldownRemainingMs: number };
    quota: { kind: string; limit: number | null; remaining: number | null }[];
  }

  interface Lane {
    id: string;
    kind: string;
    position: number;
    state: string;
    quota?: string;
    note?: string;
    readyAt?: string;
    spec?: string;
    invoke?: { command: string; args: string[] };
    unreachable?: string;
  }

  type Ladder = { tier: string | null; tiers: string[]; ladder: Lane[]; next: Lane | null; reason: string };
}
