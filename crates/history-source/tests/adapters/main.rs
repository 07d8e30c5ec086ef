//! The paging loop and each adapter, case by case.
#![allow(clippy::unwrap_used, clippy::panic)]

mod descriptions;
mod http;
mod paging;
mod server;
mod services;
mod sqlite;

use std::{error::Error, iter};

use history_source::{Loader, PageSource, Record};

fn ids(records: &[Record]) -> String {
    Vec::from_iter(records.iter().map(|record| record.id.as_deref().unwrap_or("-"))).join(" ")
}

fn jsons(records: Vec<Record>) -> Vec<String> {
    records.into_iter().map(|record| record.json).collect()
}

async fn load(source: impl PageSource + 'static) -> Vec<Record> {
    Loader::new(source).load().await.unwrap().records
}

/// The error and its causes, as a program would print them.
fn told(error: &(dyn Error + 'static)) -> String {
    let causes = iter::successors(Some(error), |error| (*error).source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}

/// The pages that it takes to see the first message and the newest 400 of 100,000.
async fn pages_for_a_window(source: impl PageSource + 'static) -> u64 {
    let mut ends = Loader::new(source).ends();
    // One more, to be sure that the window begins where it seems to.
    while ends.tail().len() <= 400 {
        ends.grow_tail().await.unwrap();
    }
    ends.grow_head().await.unwrap();
    assert_eq!(ids(&ends.head()[..1]), "1");
    assert_eq!(ids(&ends.tail()[ends.tail().len() - 1..]), "100000");
    ends.pages()
}
