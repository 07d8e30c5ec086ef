//! What a prompt costs, with the provider's cache and without it.

use std::time::Duration;

use super::{Family, Model};
use crate::json::{Json, Object};
use crate::{Codec, Request, Usage};

/// What a model's prompts cost, from [`Codec::prices`].
///
/// These are standard list prices. Replies, discounts and the higher rates that some models have
/// for very long prompts are left out.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prices {
    /// US dollars for one input token that the cache has no part in. `None` if the catalog has no
    /// price for the model, or the `catalog` feature is off.
    pub dollars_per_token: Option<f64>,
    /// A token that is read from the cache, as a multiple of the input price.
    pub cache_read: f64,
    /// A token that is written to the cache, as a multiple of the input price.
    pub cache_write: f64,
    /// The tokens of the shortest prefix that is cached.
    pub cache_minimum: u64,
    /// How long a prefix stays in the cache after its last use. It is five minutes where the
    /// provider promises nothing.
    pub cache_lifetime: Duration,
}

impl Prices {
    /// What the prompt of `usage` costs, in uncached input tokens. Multiply by
    /// [`dollars_per_token`](Self::dollars_per_token) for dollars.
    pub fn cost(&self, usage: Usage) -> f64 {
        let (read, written) = (usage.cached_tokens, usage.cache_write_tokens);
        let plain = usage.prompt_tokens.saturating_sub(read).saturating_sub(written);
        plain as f64 + read as f64 * self.cache_read + written as f64 * self.cache_write
    }

    /// The terms that the model's family usually has.
    fn usual(model: &Model) -> Self {
        let since = |version| model.name.version.is_some_and(|own| own >= version);
        let before = |version| model.name.version.is_some_and(|own| own < version);
        let is_named = |word| model.name.text.contains(word);
        let (cache_read, cache_write, cache_minimum, minutes) = match model.name.family {
            Family::Claude => (0.1, 1.25, model.facts.cache_minimum, 5),
            Family::Gpt if since((5, 6)) => (0.1, 1.25, 1024, 30),
            Family::Gpt | Family::OSeries if is_named("-pro") => (1.0, 1.0, 1024, 5),
            Family::Gpt if is_named("4o") => (0.5, 1.0, 1024, 5),
            Family::Gpt if before((4, 1)) => (1.0, 1.0, 1024, 5),
            Family::Gpt if before((5, 0)) => (0.25, 1.0, 1024, 5),
            Family::Gpt => (0.1, 1.0, 1024, 5),
            Family::OSeries => (0.25, 1.0, 1024, 5),
            Family::Gemini => (0.1, 1.0, if since((3, 0)) { 4096 } else { 2048 }, 5),
            // Bedrock has no cache for Llama.
            Family::Other if is_named("meta.llama") => (1.0, 1.0, 0, 5),
            Family::Gemma | Family::Mistral | Family::Qwen | Family::Other => (0.1, 1.0, 0, 5),
        };
        let cache_lifetime = Duration::from_secs(minutes * 60);
        Self { dollars_per_token: None, cache_read, cache_write, cache_minimum, cache_lifetime }
    }

    #[cfg(feature = "catalog")]
    fn or_as_listed(self, model: &Model) -> Self {
        let Some(listed) = super::catalog::dollars(&model.name) else { return self };
        let multiple = |price: f64, usual| match price == listed.input {
            true => usual,
            // Without rounding, a tenth would come out as 0.09999999999999999.
            false => (price / listed.input * 1e6).round() / 1e6,
        };
        Self {
            dollars_per_token: Some(listed.input),
            cache_read: multiple(listed.cache_read, self.cache_read),
            cache_write: multiple(listed.cache_write, self.cache_write),
            ..self
        }
    }

    /// A request may ask for a cache that lasts longer, which as a rule costs more to write.
    fn with_lifetime_of(self, body: &Object<'_>) -> Self {
        let lists = [body.get("tools"), body.get("toolConfig").get("tools"), body.get("system")];
        let blocks = lists.map(Json::items).concat().into_iter().chain([body.json]);
        let mut markers = blocks.map(|it| it.get("cache_control").or(it.get("cachePoint")));
        let (hours, cache_write) = if markers.any(|it| it.get("ttl").text() == "1h") {
            (1, 2.0)
        } else if body.get("prompt_cache_options").get("ttl").text() == "12h" {
            (12, 2.5)
        } else if body.get("prompt_cache_retention").text() == "24h" {
            (24, self.cache_write)
        } else {
            return self;
        };
        Self { cache_write, cache_lifetime: Duration::from_secs(hours * 3600), ..self }
    }
}

impl Codec {
    /// The prices of the codec's model or else the request's, for the cache lifetime that `request`
    /// asks for outside its messages.
    ///
    /// They are the latest in the catalog, which the first call loads. Where it has no cache
    /// prices, those that are usual for the model's family stand in.
    ///
    /// ```
    /// use history_format::{Codec, Format, Request, Usage};
    ///
    /// let codec = Codec::without_vocabulary(Format::Anthropic, Some("claude-sonnet-4-5"));
    /// let prices = codec.prices(&Request::default());
    /// let usage = Usage::new(12_000, 10_000).with_cache_write_tokens(2000);
    /// assert_eq!(prices.cost(usage), 1000.0 + 2500.0);
    /// ```
    pub fn prices(&self, request: &Request) -> Prices {
        let model = self.model_for(request);
        let prices = Prices::usual(&model);
        #[cfg(feature = "catalog")]
        let prices = prices.or_as_listed(&model);
        prices.with_lifetime_of(&request.object())
    }
}

#[cfg(test)]
mod tests {
    use crate::{Codec, Format, Prices, Request, Usage};

    fn prices(model: &str, body: &str) -> Prices {
        Codec::without_vocabulary(Format::Chat, Some(model)).prices(&Request::parse(body).unwrap())
    }

    /// Read, write, minimum and minutes.
    fn terms(model: &str, body: &str) -> (f64, f64, u64, u64) {
        let it = prices(model, body);
        (it.cache_read, it.cache_write, it.cache_minimum, it.cache_lifetime.as_secs() / 60)
    }

    #[test]
    fn each_family_has_its_own_cache() {
        assert_eq!(terms("claude-haiku-4-5", "{}"), (0.1, 1.25, 4096, 5));
        assert_eq!(terms("gpt-4-turbo", "{}"), (1.0, 1.0, 1024, 5));
        assert_eq!(terms("gpt-4o", "{}"), (0.5, 1.0, 1024, 5));
        assert_eq!(terms("gpt-4.1", "{}"), (0.25, 1.0, 1024, 5));
        assert_eq!(terms("gpt-5", "{}"), (0.1, 1.0, 1024, 5));
        assert_eq!(terms("gpt-5.6-sol", "{}"), (0.1, 1.25, 1024, 30));
        assert_eq!(terms("gemini-2.5-pro", "{}"), (0.1, 1.0, 2048, 5));
        assert_eq!(terms("my-deployment", "{}"), (0.1, 1.0, 0, 5));
    }

    #[test]
    fn a_request_may_ask_for_a_longer_lifetime() {
        let hour = r#"{"system":[{"type":"text","text":"Hi","cache_control":{"ttl":"1h"}}]}"#;
        assert_eq!(terms("claude-sonnet-4-5", hour), (0.1, 2.0, 1024, 60));
        let point = r#"[{"cachePoint":{"type":"default","ttl":"1h"}}]"#;
        for body in
            [format!(r#"{{"system":{point}}}"#), format!(r#"{{"toolConfig":{{"tools":{point}}}}}"#)]
        {
            assert_eq!(terms("claude-sonnet-4-5", &body), (0.1, 2.0, 1024, 60));
        }
        let half_day = r#"{"prompt_cache_options":{"ttl":"12h"}}"#;
        assert_eq!(terms("gpt-5.6-sol", half_day), (0.1, 2.5, 1024, 720));
        assert_eq!(terms("gpt-5", r#"{"prompt_cache_retention":"24h"}"#), (0.1, 1.0, 1024, 1440));
    }

    #[cfg(feature = "catalog")]
    #[test]
    fn dollars_come_from_the_catalog() {
        let cents_a_million =
            |model| prices(model, "{}").dollars_per_token.map(|it| (it * 1e8).round());
        assert_eq!(cents_a_million("anthropic/claude-sonnet-4.5"), Some(300.0));
        // It cost five times as much at first.
        assert_eq!(cents_a_million("o3"), Some(200.0));
        assert_eq!(cents_a_million("my-deployment"), None);
        assert_eq!(prices("claude-opus-5-5", "{}").cache_read, 0.05);
    }

    #[cfg(feature = "catalog")]
    #[test]
    fn bedrocks_ids_have_a_price_and_a_limit() {
        for (model, cents, read, limit) in [
            ("us.amazon.nova-pro-v1:0", 80.0, 0.25, 300_000),
            ("meta.llama3-1-70b-instruct-v1:0", 72.0, 1.0, 128_000),
        ] {
            let it = prices(model, "{}");
            assert_eq!(it.dollars_per_token.map(|it| (it * 1e8).round()), Some(cents));
            assert_eq!(it.cache_read, read);
            assert_eq!(
                super::Model::new(Format::Converse, Some(model), None).input_limit(),
                Some(limit)
            );
        }
    }

    #[test]
    fn a_cost_has_three_parts() {
        let usage = Usage::new(1300, 1000).with_cache_write_tokens(200).with_output_tokens(50);
        assert_eq!(prices("claude-sonnet-4-5", "{}").cost(usage), 100.0 + 100.0 + 250.0);
    }
}
