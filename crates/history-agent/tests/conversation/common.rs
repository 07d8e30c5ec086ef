//! Made-up conversations, and a store and a summarizer that can be watched.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use history_agent::core::Message;
use history_agent::policy::{
    ClearToolResults, Digest, Fold, Summarize, Summarizer, SummarizerError, async_trait,
};
use history_agent::store::{
    Appended, Batch, Entry, Info, Label, Listed, Listing, MemoryStore, Relative, State, Store,
    StoreError, Stored, Vector, Words,
};
use history_agent::{Budget, Compactor, Context, Conversation, Format, Policy, Request};
use serde_json::{Value, json};
use tokio::{sync::Semaphore, task::yield_now};

pub const PROVIDERS: [Format; 5] =
    [Format::Chat, Format::Responses, Format::Anthropic, Format::Gemini, Format::Converse];

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

pub fn assistant(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

pub fn call(id: &str, name: &str, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    json!({"role": "assistant", "content": null,
        "tool_calls": [{"id": id, "type": "function", "function": function}]})
}

pub fn result(id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

/// A Chat stream that gives `message` in one piece, and says that the prompt took 50 tokens.
pub fn stream(mut message: Value, finish_reason: &str) -> String {
    if let Some(call) = message.pointer_mut("/tool_calls/0") {
        call["index"] = 0.into();
    }
    let events = [
        json!({"choices": [{"index": 0, "delta": message}]}),
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 50, "completion_tokens": 7}}),
    ];
    String::from_iter(events.map(|event| format!("data: {event}\n\n"))) + "data: [DONE]\n\n"
}

/// Round `n`: a question, a call, its result and an answer.
pub fn round(format: Format, n: usize) -> [Value; 4] {
    let (id, input) = (format!("call{n}"), json!({"order": format!("A{n}Z")}));
    let question = format!("Where is order A{n}Z?");
    let found = format!("Parcel P{n}Q is on its way. {}", "It passed a depot. ".repeat(n % 7 * 2));
    let answer = format!("Order A{n}Z will be there in {} days.", n % 5);
    match format {
        Format::Responses => [
            user(&question),
            json!({"type": "function_call", "call_id": id, "name": "track", "arguments": input.to_string()}),
            json!({"type": "function_call_output", "call_id": id, "output": found}),
            assistant(&answer),
        ],
        Format::Anthropic => [
            user(&question),
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "track", "input": input}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": found}]}),
            assistant(&answer),
        ],
        Format::Gemini => [
            json!({"role": "user", "parts": [{"text": question}]}),
            json!({"role": "model", "parts": [{"functionCall": {"name": "track", "args": input}}]}),
            json!({"role": "user", "parts": [{"functionResponse": {"name": "track", "response": {"output": found}}}]}),
            json!({"role": "model", "parts": [{"text": answer}]}),
        ],
        Format::Converse => [
            json!({"role": "user", "content": [{"text": question}]}),
            json!({"role": "assistant", "content": [{"toolUse": {"toolUseId": id, "name": "track", "input": input}}]}),
            json!({"role": "user", "content": [{"toolResult": {"toolUseId": id, "content": [{"text": found}]}}]}),
            json!({"role": "assistant", "content": [{"text": answer}]}),
        ],
        _ => [
            user(&question),
            call(&id, "track", &input.to_string()),
            result(&id, &found),
            assistant(&answer),
        ],
    }
}

pub fn rounds(numbers: impl IntoIterator<Item = usize>) -> Vec<Value> {
    numbers.into_iter().flat_map(|n| round(Format::Chat, n)).collect()
}

/// Counts a token for every four bytes, which needs no vocabulary.
pub fn compactor(max: u64, target: u64) -> Compactor {
    Compactor::new(Budget::new(max, target).unwrap()).with_counter(quarter)
}

pub fn quarter(text: &str) -> u64 {
    text.len().div_ceil(4) as u64
}

pub fn summarizing(summarizer: impl Summarizer + 'static) -> Compactor {
    let summarize = Summarize::new(summarizer).with_allowance(120);
    compactor(600, 300).with_policy(Policy::standard().with_reducer(summarize))
}

pub fn reducing() -> Policy<Message> {
    let policy = Policy::standard().with_reducer(ClearToolResults::new());
    policy.with_reducer(Summarize::new(Digest).with_allowance(120))
}

pub async fn open(store: &Watched, compactor: Compactor) -> Conversation {
    Conversation::open(store.clone(), "c1", compactor).await.unwrap()
}

/// A new conversation of `messages`.
pub async fn start(compactor: Compactor, messages: Vec<Value>) -> (Conversation, Watched) {
    let store = Watched::default();
    let chat = open(&store, compactor).await;
    chat.push_all(messages, None).await.unwrap();
    (chat, store)
}

pub async fn context(chat: &Conversation) -> Context {
    chat.context(&Request::default()).await.unwrap()
}

pub fn sent(context: &Context) -> Vec<Value> {
    context.messages().iter().map(|message| serde_json::from_str(&message.json).unwrap()).collect()
}

/// A store in memory that notes what is read, and lets other tasks in before and after each call.
#[derive(Clone, Default)]
pub struct Watched {
    inner: Arc<MemoryStore>,
    pub reads: Arc<Mutex<Vec<RangeInclusive<u64>>>>,
}

impl Watched {
    pub fn take_reads(&self) -> Vec<u64> {
        self.reads.lock().unwrap().drain(..).flatten().collect()
    }

    pub async fn now(&self) -> State {
        self.inner.state("c1").await.unwrap().unwrap()
    }
}

async fn slowly<T>(work: impl Future<Output = T>) -> T {
    yield_now().await;
    let done = work.await;
    yield_now().await;
    done
}

type Done<T> = Result<T, StoreError>;

#[async_trait]
impl Store for Watched {
    async fn append(&self, name: &str, batch: Batch) -> Done<Appended> {
        slowly(self.inner.append(name, batch)).await
    }
    async fn state(&self, name: &str) -> Done<Option<State>> {
        slowly(self.inner.state(name)).await
    }
    async fn read(&self, name: &str, positions: RangeInclusive<u64>) -> Done<Vec<Stored>> {
        self.reads.lock().unwrap().push(positions.clone());
        slowly(self.inner.read(name, positions)).await
    }
    async fn get(&self, name: &str, id: &str) -> Done<Option<Stored>> {
        self.inner.get(name, id).await
    }
    async fn find(&self, name: &str, words: &Words, limit: usize) -> Done<Vec<u64>> {
        self.inner.find(name, words, limit).await
    }
    async fn save(&self, name: &str, seen: &State, checkpoint: &str) -> Done<bool> {
        slowly(self.inner.save(name, seen, checkpoint)).await
    }
    async fn vectors(&self, name: &str, positions: RangeInclusive<u64>) -> Done<Vec<Vector>> {
        self.inner.vectors(name, positions).await
    }
    async fn save_vectors(&self, name: &str, seen: &State, vectors: Vec<Vector>) -> Done<bool> {
        slowly(self.inner.save_vectors(name, seen, vectors)).await
    }
    async fn list(&self, after: &str, limit: usize) -> Done<Vec<Listed>> {
        self.inner.list(after, limit).await
    }
    async fn info(&self, name: &str) -> Done<Option<Info>> {
        self.inner.info(name).await
    }
    async fn recent(&self, owner: &str, listing: &Listing) -> Done<Vec<Info>> {
        slowly(self.inner.recent(owner, listing)).await
    }
    async fn relatives(&self, name: &str) -> Done<Vec<Relative>> {
        slowly(self.inner.relatives(name)).await
    }
    async fn find_owned(
        &self,
        owner: &str,
        words: &Words,
        most: usize,
    ) -> Done<Vec<(String, u64)>> {
        slowly(self.inner.find_owned(owner, words, most)).await
    }
    async fn label(&self, name: &str, seen: &State, label: Label) -> Done<bool> {
        slowly(self.inner.label(name, seen, label)).await
    }
    async fn delete_owned(&self, owner: &str) -> Done<u64> {
        self.inner.delete_owned(owner).await
    }
    async fn delete_idle(&self, since: SystemTime) -> Done<u64> {
        self.inner.delete_idle(since).await
    }
    async fn delete(&self, name: &str) -> Done<bool> {
        self.inner.delete(name).await
    }
    async fn fork(&self, from: &str, to: &str, start: &State) -> Done<()> {
        self.inner.fork(from, to, start).await
    }
    async fn undo(&self, name: &str, seen: &State, keep: u64, checkpoint: &str) -> Done<bool> {
        slowly(self.inner.undo(name, seen, keep, checkpoint)).await
    }
    async fn redact(&self, name: &str, seen: &State, at: u64, to: Entry, new: &str) -> Done<bool> {
        slowly(self.inner.redact(name, seen, at, to, new)).await
    }
}

/// A summarizer that says the same each time, once its gate lets it, and notes what it was given.
#[derive(Clone)]
pub struct Scribe {
    says: Result<String, String>,
    pub entered: Arc<Semaphore>,
    pub gate: Arc<Semaphore>,
    /// The ids of each call.
    pub given: Arc<Mutex<Vec<Vec<String>>>>,
}

impl Scribe {
    pub fn new(says: Result<&str, &str>) -> Self {
        let scribe = Self::held(says);
        scribe.gate.add_permits(1);
        scribe
    }

    pub fn held(says: Result<&str, &str>) -> Self {
        let [entered, gate] = [0, 0].map(|permits| Arc::new(Semaphore::new(permits)));
        Self {
            says: says.map(Into::into).map_err(Into::into),
            entered,
            gate,
            given: Arc::default(),
        }
    }

    pub fn calls(&self) -> usize {
        self.given.lock().unwrap().len()
    }
}

#[async_trait]
impl Summarizer for Scribe {
    fn name(&self) -> String {
        "scribe".into()
    }

    async fn summarize(&self, fold: &Fold<'_>) -> Result<Option<String>, SummarizerError> {
        let ids = fold.gone().iter().map(|quote| quote.handle.into());
        self.given.lock().unwrap().push(ids.collect());
        self.entered.add_permits(1);
        drop(slowly(self.gate.acquire()).await);
        Ok(Some(self.says.clone()?))
    }
}

/// Serves chat completions on loopback, and gives the base URL.
#[cfg(any(feature = "model", feature = "sqlite"))]
pub async fn serve<Body: ToString>(
    reply: impl Fn(String) -> (u16, Body) + Clone + Send + Sync + 'static,
) -> String {
    let answer = move |body: String| {
        let (status, body) = reply(body);
        std::future::ready((axum::http::StatusCode::from_u16(status).unwrap(), body.to_string()))
    };
    let router = axum::Router::new().route("/v1/chat/completions", axum::routing::post(answer));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}
