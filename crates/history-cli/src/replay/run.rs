//! Plays one conversation under a policy, and under what it is compared with.

use anyhow::{Context, Result};
use history_agent::{Compactor, Playback, Report, Turn};
use history_core::Message;
use history_format::Document;
use history_source::logs::Recording;

use super::billing::Billing;
use super::tally::{Comparison, Tally};
use super::{hash::hash, values};
use crate::output::Output;

pub struct Run {
    /// Empty unless it was asked for.
    pub history: Vec<Message>,
    pub turns: Vec<Played>,
    pub comparison: Comparison,
    pub report: Report,
}

pub struct Played {
    pub tally: Tally,
    /// What the whole history would have cost.
    pub whole: Tally,
    /// Whether the cache had expired since the turn before.
    pub is_cold: bool,
    pub forgotten: Vec<String>,
    /// What a compaction at this turn took out, by position, and the summary that it wrote.
    pub left: Vec<usize>,
    pub summary: Option<String>,
}

/// What each conversation is played under.
pub struct Policies<'a> {
    pub ours: Compactor,
    /// Makes the window that slides at a max.
    pub sliding: &'a dyn Fn(u64) -> Result<Compactor>,
    /// The other values of max to try `ours` with.
    pub budgets: Vec<u64>,
}

impl Run {
    pub async fn play(
        Policies { ours, sliding, budgets }: &Policies<'_>,
        document: Document,
        recording: Option<&Recording>,
        prompts: Option<&mut Output>,
        with_history: bool,
    ) -> Result<Self> {
        let mut playback = ours.play(document.clone())?;
        let reused = values::reused(playback.history());
        let codec = ours.codec(&document)?;
        let limit = codec.limits(document.request()).input_tokens.unwrap_or(u64::MAX);
        let billing = Billing::new(&codec, &document, playback.history(), recording);
        let turns = play(&mut playback, &reused, &billing, prompts).await?;
        let history = if with_history { playback.history().to_vec() } else { Vec::new() };
        let report = playback.finish().await?.report().clone();

        let sum_under = async |compactor: Compactor| -> Result<Tally> {
            let turns =
                play(&mut compactor.play(document.clone())?, &reused, &billing, None).await?;
            Ok(Tally::sum(turns.iter().map(|turn| &turn.tally)))
        };
        let mut comparison = Comparison {
            ours: Tally::sum(turns.iter().map(|turn| &turn.tally)),
            // Only now is the max known, if it comes from the model.
            sliding: sum_under(sliding(report.max)?).await?,
            whole: Tally::sum(turns.iter().map(|turn| &turn.whole)),
            expiries: turns.iter().filter(|turn| turn.is_cold).count() as u64,
            longest: turns.last().map_or(0, |turn| turn.whole.sent),
            over_limit: turns.iter().filter(|turn| turn.whole.sent > limit).count() as u64,
            ..billing.basis()
        };
        for max in budgets {
            let tally = sum_under(ours.clone().with_max(*max)).await;
            comparison.budgets.push((*max, tally.with_context(|| format!("at a max of {max}"))?));
        }
        Ok(Self { history, turns, comparison, report })
    }
}

async fn play(
    playback: &mut Playback,
    reused: &[Vec<String>],
    billing: &Billing,
    mut prompts: Option<&mut Output>,
) -> Result<Vec<Played>> {
    let (mut turns, mut cache) = (Vec::new(), Cache::default());
    let (mut played, mut whole, mut changed) = (0, 0u64, false);
    while let Some(mut turn) =
        playback.next_turn().await.with_context(|| format!("turn {}", turns.len() + 1))?
    {
        if let Some(prompts) = &mut prompts {
            prompts.write(&(turn.to_json_line() + "\n"))?;
        }
        let (view, budget, compaction) = (turn.view(), turn.budget(), turn.compaction());
        let new = &turn.history()[played..];
        played = turn.history().len();
        changed |= compaction.is_some();

        let needed = reused[played..][..turn.reply().len()].iter().flatten();
        let lost = |value: &&String| {
            changed && !view.messages().any(|message| values::holds(message, value))
        };
        let forgotten = Vec::from_iter(needed.clone().filter(lost).cloned());
        let base = Tally { turns: 1, reused: needed.count() as u64, ..Tally::default() };

        let cached_whole = whole;
        let start = if turns.is_empty() { budget.reserved() } else { whole };
        whole = new.iter().fold(start, |sum, message| sum.saturating_add(message.tokens));
        let charge = |tally| billing.charge(tally, played, budget.reserved());
        turns.push(Played {
            is_cold: billing.has_expired(played),
            tally: charge(Tally {
                compactions: compaction.is_some().into(),
                sent: view.tokens().saturating_add(budget.reserved()),
                cached: cache.hit(&turn),
                over_max: (view.over_by(budget) > 0).into(),
                forgotten: forgotten.len() as u64,
                ..base
            }),
            whole: charge(Tally {
                sent: whole,
                cached: cached_whole,
                over_max: (whole > budget.max()).into(),
                ..base
            }),
            forgotten,
            left: compaction
                .iter()
                .flat_map(|it| &it.gone)
                .map(|outcome| outcome.position)
                .collect(),
            summary: compaction.and(view.summary()).map(Into::into),
        });
    }
    Ok(turns)
}

/// A provider's prompt cache: it holds the previous prompt, and serves the start that is the same.
#[derive(Default)]
struct Cache {
    hashes: Vec<u64>,
    tokens: Option<u64>,
}

impl Cache {
    fn hit(&mut self, turn: &Turn<'_>) -> u64 {
        let (view, reserved) = (turn.view(), turn.budget().reserved());
        let previous = self.tokens.replace(view.tokens().saturating_add(reserved));
        if turn.compaction().is_none() {
            let new = view.messages().skip(self.hashes.len());
            self.hashes.extend(new.map(|it| hash(&it.json)));
            return previous.unwrap_or(0);
        }
        let hashes = view.messages().map(|it| hash(&it.json)).collect();
        let old = std::mem::replace(&mut self.hashes, hashes);
        let same = old.iter().zip(&self.hashes).take_while(|(old, new)| old == new).count();
        let same = view
            .messages()
            .take(same)
            .fold(reserved, |sum, message| sum.saturating_add(message.tokens));
        previous.map_or(0, |_| same)
    }
}
