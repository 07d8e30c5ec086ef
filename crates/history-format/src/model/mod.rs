//! All that is known of a model and of the server that runs it, looked up by the model's name.

#[cfg(feature = "catalog")]
mod catalog;
mod facts;
mod name;
mod prices;
mod server;
mod table;

pub(crate) use facts::{CachePoints, Facts, ImagePrice, Rates, Tokenizer, ToolStyle};
pub(crate) use name::Family;
pub use prices::Prices;
pub use server::Server;
pub(crate) use server::{Pattern, ServerRules};

use crate::Format;
use name::Name;

#[derive(Clone, Debug)]
pub(crate) struct Model {
    name: Name,
    pub facts: Facts,
}

impl Model {
    /// With no `name`, it is an unknown model of the family that `format` was made for. A `server`
    /// replaces the rules that the name implies, unless it is the model's own: the name tells more
    /// exactly which of that server's rules hold.
    pub fn new(format: Format, name: Option<&str>, server: Option<Server>) -> Self {
        let name = Name::parse(name.unwrap_or_default(), format.layout().family);
        let mut facts = table::look_up(&name, format);
        let is_own = |server: &Server| !name.text.is_empty() && server.is_home_of(name.family);
        if let Some(server) = server.filter(|server| !is_own(server)) {
            facts.rules = server.rules(format);
        }
        let family = (!name.text.is_empty()).then_some(name.family);
        facts.rules = format.dialect().rules(facts.rules, family);
        Self { name, facts }
    }

    /// Whether its name says that it is Claude.
    pub fn is_claude(&self) -> bool {
        self.name.family == Family::Claude && !self.name.text.is_empty()
    }

    /// The most tokens that a prompt may have.
    pub fn input_limit(&self) -> Option<u64> {
        #[cfg(feature = "catalog")]
        let listed = catalog::window(&self.name);
        #[cfg(not(feature = "catalog"))]
        let listed = None;
        let window = listed.or(self.facts.window).filter(|_| !self.name.text.is_empty())?;
        let limit = window.saturating_sub(self.facts.output_share);
        Some(limit.min(self.facts.input_cap.unwrap_or(u64::MAX)))
    }
}
