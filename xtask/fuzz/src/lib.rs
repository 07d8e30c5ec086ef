//! What the fuzz targets share.

mod mutate;
mod server;

pub use mutate::mutate;
pub use server::{SECRET, first_page, source};
