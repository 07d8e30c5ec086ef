//! An embedder that knows a few topics and can be made to misbehave, and a chat for it to search.

use std::sync::{Arc, Mutex};

use history_agent::policy::{Embedder, EmbedderError, async_trait};
use history_agent::{Compactor, Options};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::common::{assistant, quarter, user};

/// It shares no word with [`QUESTION`].
pub const FACT: &str = "Rex, a beagle, sleeps under our stairs.";
pub const QUESTION: &str = "Which dog do I own?";
pub const OTHER_FACT: &str = "Our Volvo needs new tyres.";
pub const OTHER_QUESTION: &str = "Which car do I drive?";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    Fails,
    /// It waits at its gate.
    Hangs,
    GivesTooFew,
    GivesNan,
    Panics,
    /// Its vectors have one more number, at the start.
    Widens,
}

/// Clones share their fault, their gate and their list of calls.
#[derive(Clone)]
pub struct Topics {
    pub name: &'static str,
    fault: Arc<Mutex<Fault>>,
    calls: Arc<Mutex<Vec<Vec<String>>>>,
    pub entered: Arc<Semaphore>,
    pub gate: Arc<Semaphore>,
}

impl Topics {
    pub fn new(initial: Fault) -> Self {
        let [entered, gate] = [0, 0].map(|permits| Arc::new(Semaphore::new(permits)));
        Self {
            name: "topics",
            fault: Arc::new(initial.into()),
            calls: Arc::default(),
            entered,
            gate,
        }
    }

    pub fn set(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }

    /// The texts of each call since this was last asked.
    pub fn take_calls(&self) -> Vec<Vec<String>> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    pub fn compactor(&self) -> Compactor {
        // No test is to depend on how fast the machine is.
        let patient = std::time::Duration::from_secs(600);
        by_words().with_embedder(self.clone()).with_embedding_timeout(patient)
    }
}

#[async_trait]
impl Embedder for Topics {
    fn name(&self) -> String {
        self.name.into()
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, EmbedderError> {
        self.calls.lock().unwrap().push(texts.to_vec());
        let mut vectors = Vec::from_iter(texts.iter().map(|text| vector(text)));
        let fault = *self.fault.lock().unwrap();
        assert!(fault != Fault::Panics, "the embedder panics on purpose");
        match fault {
            Fault::None | Fault::Panics => {}
            Fault::Fails => return Err("it is out of order".into()),
            Fault::Hangs => {
                self.entered.add_permits(1);
                drop(self.gate.acquire().await?);
            }
            Fault::GivesTooFew => drop(vectors.pop()),
            Fault::GivesNan => vectors[0][0] = f32::NAN,
            Fault::Widens => vectors.iter_mut().for_each(|vector| vector.insert(0, 0.0)),
        }
        Ok(vectors)
    }
}

/// Texts on one topic have the same vector. Any other text has one of many unrelated vectors.
fn vector(text: &str) -> Vec<f32> {
    let topics = [["beagle", "dog"], ["Volvo", "car "]];
    let topic = topics.iter().position(|words| words.iter().any(|word| text.contains(word)));
    let unrelated = 2 + text.bytes().fold(0, |hash, byte| (hash * 31 + usize::from(byte)) % 251);
    let mut vector = vec![0.0; 253];
    vector[topic.unwrap_or(unrelated)] = 1.0;
    vector
}

/// Its record is too small to keep anything by luck, so only recall can bring a message back.
pub fn by_words() -> Compactor {
    let options = json!({"auto": true, "max": 1_500, "summary_tokens": 60});
    serde_json::from_value::<Options>(options).unwrap().compactor().unwrap().with_counter(quarter)
}

/// Turns about nothing, of which about forty fill the budget.
pub fn small_talk(numbers: std::ops::Range<usize>) -> Vec<Value> {
    let turn = |n| {
        let said = format!("Weather report {n}: clouds move east and rain follows them by noon.");
        [user(&said), assistant(&format!("Noted, report {n} says to take an umbrella along."))]
    };
    numbers.flat_map(turn).collect()
}

/// A chat in which both facts have left the prompt and its record.
pub fn long_chat() -> Vec<Value> {
    let told = |fact| vec![user("Go on."), assistant(fact)];
    [small_talk(0..20), told(FACT), small_talk(20..30), told(OTHER_FACT), small_talk(30..150)]
        .concat()
}
