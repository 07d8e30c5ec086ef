//! Looks context windows and prices up in the `genai-prices` catalog.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};

use super::{name::Name, overrides::Tier};

/// Noon on 1 January 2100. Prices depend on the date and this crate has no clock, so it asks for
/// the last ones listed.
const AFTER_EVERY_CHANGE: Duration = Duration::from_secs(4_102_488_000);
/// Prompts are priced at multiples of this size. One step is below every tier for long prompts.
const STEP_TOKENS: u64 = 1000;
/// A prompt of this many steps is within every tier for long prompts.
const MOST_STEPS: u64 = 1024;

/// US dollars for one token of a prompt. A cache price that is not listed is that of `input`.
#[derive(Clone, Copy)]
pub(super) struct Dollars {
    pub input: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub long_prompt: Option<Tier>,
}

/// The most models whose answers are remembered.
const MOST_REMEMBERED: usize = 256;

/// Answers by the model's name. A proxy asks on every request, and matching a name is slow.
type Remembered<T> = Mutex<BTreeMap<String, T>>;

/// The tokens of the prompt and the reply together.
pub(super) fn window(name: &Name) -> Option<u64> {
    static WINDOWS: Remembered<Option<u64>> = Mutex::new(BTreeMap::new());
    remembered(&WINDOWS, name, find_window)
}

pub(super) fn dollars(name: &Name) -> Option<Dollars> {
    static DOLLARS: Remembered<Option<Dollars>> = Mutex::new(BTreeMap::new());
    remembered(&DOLLARS, name, find_dollars)
}

fn remembered<T: Copy>(answers: &Remembered<T>, name: &Name, find: fn(&Name) -> T) -> T {
    let mut answers = answers.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(answer) = answers.get(&*name.text) {
        return *answer;
    }
    let answer = find(name);
    // A client chooses the names, so neither their number nor their length is bounded.
    if answers.len() < MOST_REMEMBERED && name.text.len() <= 200 {
        answers.insert(name.text.to_string(), answer);
    }
    answer
}

fn find_window(name: &Name) -> Option<u64> {
    under_any_spelling(name, |model, provider| {
        // The catalog matches names only when it is asked for a price.
        let found = calculate(model, provider, &Usage::new())?;
        let provider = Calculator::bundled().providers().find(|it| it.id() == found.provider_id)?;
        provider.models().find(|it| it.id() == found.model_id)?.context_window()
    })
}

fn find_dollars(name: &Name) -> Option<Dollars> {
    under_any_spelling(name, |model, provider| {
        let per_token = |kind: UsageKey, steps: u64| {
            let tokens = (steps * STEP_TOKENS) as f64;
            let usage = Usage::from([(UsageKey::INPUT_TOKENS, tokens), (kind, tokens)]);
            Some(calculate(model, provider, &usage)?.input_price / tokens)
        };
        let input = per_token(UsageKey::INPUT_TOKENS, 1).filter(|price| *price > 0.0)?;
        Some(Dollars {
            input,
            cache_read: per_token(UsageKey::CACHE_READ_TOKENS, 1)?,
            cache_write: per_token(UsageKey::CACHE_WRITE_TOKENS, 1)?,
            long_prompt: first_tier(|steps| {
                Some(per_token(UsageKey::INPUT_TOKENS, steps)? / input)
            }),
        })
    })
}

/// The catalog does not show its tiers, so the first is found by bisection. `factor_at` gives the
/// price of a token in a prompt of so many steps, as a multiple of the standard price.
fn first_tier(factor_at: impl Fn(u64) -> Option<f64>) -> Option<Tier> {
    let higher_factor = |steps| factor_at(steps).filter(|factor| *factor > 1.001);
    let (mut standard, mut higher, mut factor) = (1, MOST_STEPS, higher_factor(MOST_STEPS)?);
    while higher - standard > 1 {
        let middle = standard.midpoint(higher);
        match higher_factor(middle) {
            Some(found) => (higher, factor) = (middle, found),
            None => standard = middle,
        }
    }
    Some(Tier { above: standard * STEP_TOKENS, factor: (factor * 1e6).round() / 1e6 })
}

/// Gateways and clouds put their own words ahead of the maker's name for a model.
fn under_any_spelling<T>(name: &Name, find: impl Fn(&str, Option<&str>) -> Option<T>) -> Option<T> {
    let last = name.without_gateway();
    let routed = || name.text.contains('/').then(|| find(&name.text, Some("openrouter")))?;
    // Bedrock's ids have the maker and a dot ahead of the model, as in `amazon.nova-pro-v1:0`.
    let on_bedrock = || last.contains('.').then(|| find(last, Some("aws")))?;
    let in_api = || find(&name.in_openai_api()?, None);
    let listed = find(last, None).or_else(|| find(name.stem(), None));
    listed.or_else(routed).or_else(on_bedrock).or_else(in_api)
}

fn calculate(model: &str, provider: Option<&str>, usage: &Usage) -> Option<PriceCalculation> {
    let mut request =
        PriceRequest::new(model, usage).with_timestamp(UNIX_EPOCH + AFTER_EVERY_CHANGE);
    if let Some(provider) = provider {
        request = request.with_provider_id(provider);
    }
    Calculator::bundled().calculate(&request).ok()
}
