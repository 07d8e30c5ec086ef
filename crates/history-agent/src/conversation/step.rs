//! One step from a checkpoint: resume, compact if need be, and save.

use std::mem;

use history_core::{Budget, Role, Rule, Tie};
use history_format::{Format, Repair, Request};
use history_policy::Compaction;
use history_source::store::Head;

use super::checkpoint::{Checkpoint, Saved, Settings};
use super::{Context, Conversation, window::Window};
use crate::{Error, Report};

/// What one call has saved so far.
#[derive(Default)]
pub(super) struct Done {
    compactions: Vec<Compaction>,
    repairs: Vec<Repair>,
}

impl Conversation {
    /// Goes on from `checkpoint`. `None` means that there is more to do from the one now stored.
    pub(super) async fn step(
        &self,
        head: &Head,
        checkpoint: &Checkpoint,
        request: &Request,
        done: &mut Done,
    ) -> Result<Option<Context>, Error> {
        let mut window = self.window(head, checkpoint, request).await?;
        let is_last = window.covers == head.messages;
        if is_last && !window.awaited.is_empty() {
            return Err(Error::AwaitingResults(window.awaited));
        }
        let settings = self.settings(&window);
        let mut correction = checkpoint.correction.under(&settings);
        let budget = correction.budget(window.setup.budget, settings.reply);

        // A prompt that had to stay over `max` is sent again as it is.
        let is_same = |saved: &Saved| {
            (saved.covers, &saved.settings) == (head.messages, &settings)
                && saved.tokens == Some(window.view.tokens())
                && correction.measure.is_none()
        };
        let mut compactions = match checkpoint.window.as_ref().is_some_and(is_same) {
            true => Vec::new(),
            false => self.compact(&mut window, budget, is_last).await?,
        };
        let mut generation = checkpoint.generation;
        if !compactions.is_empty() {
            (generation, correction.measure) = (generation.wrapping_add(1), None);
        } else if is_last && correction.refuses(head.messages) {
            return Err(Error::Irreducible);
        }

        // Repairs are saved too, or a result that came late would change a prompt already sent.
        if !is_last || !compactions.is_empty() || !window.repairs.is_empty() {
            let saved = Saved {
                covers: window.covers,
                settings: settings.clone(),
                tokens: is_last.then(|| window.view.tokens()),
                messages: window.kept(),
                view: window.view.checkpoint(),
            };
            if !self.replace((head, checkpoint), saved, generation, window.format).await? {
                tracing::debug!("another writer's checkpoint came first, and is used instead");
                return Ok(None);
            }
            tracing::debug!(covers = window.covers, generation, "saved a checkpoint");
        }
        if !is_last && !self.compactor.whole {
            // An account of every message in a backlog would take memory for each.
            compactions.iter_mut().for_each(|compaction| compaction.left = Vec::new());
        }
        done.compactions.append(&mut compactions);
        done.repairs.append(&mut window.repairs);
        if !is_last {
            return Ok(None);
        }

        let Window { setup, view, .. } = &window;
        let mut report = Report::new(setup, view, done.compactions.clone());
        let counted = report.tokens.saturating_sub(settings.reply);
        report.repairs.clone_from(&done.repairs);
        report.whole = report.messages.iter().enumerate().all(|(at, it)| it.position == at);
        correction.revise(&mut report);
        let (request, mut messages) = setup.prompt(view);
        messages.iter_mut().for_each(|it| it.json = setup.codec.strip_own_fields(it));
        let (format, serial, stored) = (setup.codec.format(), head.serial, head.messages);
        let context = Context {
            format,
            request,
            messages,
            report,
            settings,
            serial,
            generation,
            stored,
            counted,
        };
        Ok(Some(context))
    }

    /// Moves the newer messages into the view, and keeps that within `budget`.
    async fn compact(
        &self,
        window: &mut Window,
        budget: Budget,
        is_last: bool,
    ) -> Result<Vec<Compaction>, Error> {
        let Window { setup, view, newer, .. } = window;
        let (format, mut compactions) = (setup.codec.format(), Vec::new());
        let mut before = view.originals().last().map(|(_, message)| message);
        let replies = Vec::from_iter(newer.iter().map(|message| {
            let goes_on = before.replace(message).is_some_and(|before| {
                before.role == Role::Assistant && format.tie(before, message) == Tie::Unit
            });
            self.compactor.stable && message.role == Role::Assistant && !goes_on
        }));
        // A turn that was too large is over by now, and must not refuse all that follow.
        for (message, replies) in mem::take(newer).into_iter().zip(replies) {
            if replies {
                compactions.extend(setup.compact_to(view, budget).await.unwrap_or_default());
            }
            view.push(message);
        }
        match setup.compact_to(view, budget).await {
            Err(error) if is_last => return Err(error),
            last => compactions.extend(last.unwrap_or_default()),
        }
        Ok(compactions)
    }

    /// Saves a window that was made from `base`, unless another was saved first.
    async fn replace(
        &self,
        (seen, base): (&Head, &Checkpoint),
        window: Saved,
        generation: u64,
        format: Option<Format>,
    ) -> Result<bool, Error> {
        let identity = |head: &Head, it: &Checkpoint| (head.serial, it.generation, it.covers());
        self.update(|head, latest| {
            let is_first = identity(head, latest) == identity(seen, base);
            if generation != base.generation {
                latest.correction.measure = None;
            }
            (latest.generation, latest.window) = (generation, Some(window.clone()));
            format.filter(|_| latest.format().is_none()).inspect(|it| latest.set_format(*it));
            is_first
        })
        .await
    }

    fn settings(&self, Window { setup, .. }: &Window) -> Settings {
        Settings {
            policy: setup.policy.name(),
            format: setup.codec.format().to_string(),
            model: setup.codec.model().map(Into::into),
            max: setup.budget.max(),
            target: setup.budget.target(),
            overhead: setup.codec.overhead(&setup.request).total(),
            reply: self.compactor.budget.reserved(),
        }
    }
}
