//! What the fuzz targets share.

mod mutate;
mod server;

pub use mutate::reshape;
pub use server::{SECRET, first_page, source};
