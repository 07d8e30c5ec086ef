//! Small histories on which other libraries fail, from a provider's JSON to its JSON.
#![allow(clippy::unwrap_used)]

mod breakpoint;
mod claude;
mod cutting;
mod defaults;
mod edits;
mod loading;
mod look_ups;
mod lookalikes;
mod memory;
mod options;
mod overrun;
mod providers;
mod recalling;
mod rereading;
mod room;
mod runs;
mod servers;
mod speakers;

use history_agent::{Budget, Compacted, Compactor, Document};
use serde_json::Value;

fn limit(tokens: u64) -> Compactor {
    Compactor::new(Budget::new(tokens, tokens).unwrap())
}

async fn compact(compactor: Compactor, json: &Value) -> Compacted {
    compactor.compact(Document::parse(json.to_string()).unwrap()).await.unwrap()
}

fn sent(compacted: &Compacted) -> Value {
    serde_json::from_str(&compacted.to_json()).unwrap()
}
