//! Looks context windows and prices up in the `genai-prices` catalog.

use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};

use super::name::Name;

/// Noon on 1 January 2100. Prices depend on the date and this crate has no clock, so it asks for
/// the last ones listed.
const AFTER_EVERY_CHANGE: Duration = Duration::from_secs(4_102_488_000);
/// The size of the prompt that is priced. It is below every tier for long prompts.
const SAMPLE_TOKENS: f64 = 1000.0;

/// US dollars for one token of a prompt. A cache price that is not listed is that of `input`.
pub(super) struct Dollars {
    pub input: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

/// The tokens of the prompt and the reply together.
pub(super) fn window(name: &Name) -> Option<u64> {
    under_any_spelling(name, |model, provider| {
        // The catalog matches names only when it is asked for a price.
        let found = calculate(model, provider, &Usage::new())?;
        let provider = Calculator::bundled().providers().find(|it| it.id() == found.provider_id)?;
        provider.models().find(|it| it.id() == found.model_id)?.context_window()
    })
}

pub(super) fn dollars(name: &Name) -> Option<Dollars> {
    under_any_spelling(name, |model, provider| {
        let per_token = |kind: UsageKey| {
            let usage = [(UsageKey::INPUT_TOKENS, SAMPLE_TOKENS), (kind, SAMPLE_TOKENS)];
            Some(calculate(model, provider, &Usage::from(usage))?.input_price / SAMPLE_TOKENS)
        };
        Some(Dollars {
            input: per_token(UsageKey::INPUT_TOKENS).filter(|price| *price > 0.0)?,
            cache_read: per_token(UsageKey::CACHE_READ_TOKENS)?,
            cache_write: per_token(UsageKey::CACHE_WRITE_TOKENS)?,
        })
    })
}

/// Gateways and clouds put their own words ahead of the maker's name for a model.
fn under_any_spelling<T>(name: &Name, find: impl Fn(&str, Option<&str>) -> Option<T>) -> Option<T> {
    let last = name.text.rsplit('/').next().unwrap_or_default();
    let routed = || name.text.contains('/').then(|| find(&name.text, Some("openrouter")))?;
    // Bedrock's ids have the maker and a dot ahead of the model, as in `amazon.nova-pro-v1:0`.
    let on_bedrock = || last.contains('.').then(|| find(last, Some("aws")))?;
    find(last, None).or_else(|| find(name.stem(), None)).or_else(routed).or_else(on_bedrock)
}

fn calculate(model: &str, provider: Option<&str>, usage: &Usage) -> Option<PriceCalculation> {
    let mut request =
        PriceRequest::new(model, usage).with_timestamp(UNIX_EPOCH + AFTER_EVERY_CHANGE);
    if let Some(provider) = provider {
        request = request.with_provider_id(provider);
    }
    Calculator::bundled().calculate(&request).ok()
}
