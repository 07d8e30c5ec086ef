//! Looks context windows up in the `genai-prices` catalog.

use std::time::UNIX_EPOCH;

use genai_prices::{Calculator, PriceRequest, Usage};

use super::name::Name;

/// The tokens of the prompt and the reply together.
pub(super) fn window(name: &Name) -> Option<u64> {
    // Gateways and clouds put their own words ahead of the maker's name for a model.
    let last = name.text.rsplit('/').next().unwrap_or_default();
    let routed = || name.text.contains('/').then(|| find(&name.text, Some("openrouter")))?;
    find(last, None).or_else(|| find(name.stem(), None)).or_else(routed)
}

fn find(model: &str, provider: Option<&str>) -> Option<u64> {
    // The catalog matches names only when it is asked for a price.
    let (catalog, usage) = (Calculator::bundled(), Usage::new());
    let mut request = PriceRequest::new(model, &usage).with_timestamp(UNIX_EPOCH);
    if let Some(provider) = provider {
        request = request.with_provider_id(provider);
    }
    let found = catalog.calculate(&request).ok()?;
    let provider = catalog.providers().find(|it| it.id() == found.provider_id)?;
    provider.models().find(|it| it.id() == found.model_id)?.context_window()
}
