//! Times, which come from Python as RFC 3339 text.

use history_agent::{Time, time};

use crate::failure::Failure;

/// Reads each of `times` that is not `None`.
pub fn parse(times: Vec<Option<String>>) -> Result<Vec<Option<Time>>, Failure> {
    let times = times.iter().map(|text| text.as_deref().map(time::parse).transpose());
    times.collect::<Result<_, _>>().map_err(|error| Failure::new("InputError", error))
}
