//! The reducers that make single messages smaller.

mod cap;
mod excerpt;
mod output;
mod repeats;
mod stale;
mod terminal;
mod tidy;

pub use {
    cap::CapResults, output::RecognizeOutput, repeats::PointToRepeats, stale::ClearStale,
    tidy::TidyResults,
};
pub(crate) use {excerpt::shortened, stale::short_arguments, terminal::as_displayed};
