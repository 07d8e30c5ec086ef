//! One step from a checkpoint: resume, compact if need be, and save.

use std::hash::{DefaultHasher, Hash, Hasher};

use history_format::{Format, Repair, Request};
use history_policy::Compaction;
use history_source::store::State;

use super::checkpoint::{Checkpoint, Saved, Settings};
use super::{Context, Conversation, window::Window};
use crate::{Error, Report};

/// What one call has saved so far.
#[derive(Default)]
pub(super) struct Done {
    compactions: Vec<Compaction>,
    repairs: Vec<Repair>,
    warnings: Vec<String>,
}

impl Conversation {
    /// Goes on from `checkpoint`. `None` means that there is more to do from the one now stored.
    pub(super) async fn step(
        &self,
        state: &State,
        checkpoint: &Checkpoint,
        request: &Request,
        done: &mut Done,
    ) -> Result<Option<Context>, Error> {
        let mut window = self.window(state, checkpoint, request).await?;
        let is_last = window.covers == state.messages;
        if is_last && !window.awaited.is_empty() {
            return Err(Error::AwaitingResults { calls: window.awaited });
        }
        let settings = self.settings(&window);
        let mut correction = checkpoint.correction.under(&settings);
        let budget = correction.budget(window.setup.budget, settings.reply);

        // A prompt that had to stay over `max` is sent again as it is.
        let is_same = |saved: &Saved| {
            (saved.covers, &saved.settings) == (state.messages, &settings)
                && saved.tokens == Some(window.view.tokens())
                && correction.measure.is_none()
        };
        let mut compactions = match checkpoint.window.as_ref().is_some_and(is_same) {
            true => Vec::new(),
            false => self.compact(&mut window, budget, is_last).await?,
        };
        let fingerprint = fingerprint(&window);
        if is_last && compactions.is_empty() {
            correction.check_unrefused(state.messages, fingerprint)?;
        }
        let redraws = window.view.has_summary()
            && checkpoint.window.as_ref().is_some_and(|saved| saved.settings != settings)
            && compactions.iter().all(|compaction| compaction.gone.is_empty());
        if redraws {
            compactions.extend(window.redraw(budget).await);
        }
        let mut generation = checkpoint.generation;
        if !compactions.is_empty() {
            (generation, correction.measure) = (generation.wrapping_add(1), None);
        }

        // Repairs are saved too, or a result that came late would change a prompt already sent.
        if !is_last || redraws || !compactions.is_empty() || !window.repairs.is_empty() {
            let saved = Saved {
                covers: window.covers,
                settings: settings.clone(),
                tokens: is_last.then(|| window.view.tokens()),
                messages: window.kept(),
                view: window.view.checkpoint(),
            };
            if !self.replace((state, checkpoint), saved, generation, window.format).await? {
                tracing::debug!("another writer's checkpoint came first, and is used instead");
                return Ok(None);
            }
            tracing::debug!(covers = window.covers, generation, "saved a checkpoint");
        }
        if !is_last && !self.compactor.whole {
            // An account of every message in a backlog would take memory for each.
            compactions.iter_mut().for_each(|compaction| compaction.gone = Vec::new());
        }
        done.compactions.append(&mut compactions);
        done.repairs.append(&mut window.repairs);
        done.warnings.append(&mut window.warnings);
        if !is_last {
            return Ok(None);
        }

        let Window { setup, view, system, .. } = &window;
        let mut report = Report::new(setup, view, done.compactions.clone());
        let counted = report.tokens.saturating_sub(settings.reply);
        report.repairs.clone_from(&done.repairs);
        report.whole = report.messages.iter().enumerate().all(|(at, it)| it.position == at);
        report.warnings.extend_from_slice(&done.warnings);
        if state.messages == 0 {
            report.warnings.push(format!("the conversation {:?} has no messages", self.name));
        }
        correction.revise(&mut report);
        let (request, mut messages) = setup.prompt(view);
        system.apply(&mut messages, &mut report);
        messages.iter_mut().for_each(|it| it.json = setup.codec.strip_own_fields(it));
        let (format, serial, stored) = (setup.codec.format(), state.serial, state.messages);
        let context = Context {
            format,
            request,
            messages,
            report,
            settings,
            name: self.name.clone(),
            serial,
            generation,
            stored,
            counted,
            fingerprint,
        };
        Ok(Some(context))
    }

    /// Saves a window that was made from `base`, unless another was saved first.
    async fn replace(
        &self,
        (seen, base): (&State, &Checkpoint),
        window: Saved,
        generation: u64,
        format: Option<Format>,
    ) -> Result<bool, Error> {
        let identity = |state: &State, it: &Checkpoint| (state.serial, it.generation, it.covers());
        self.update(|state, latest| {
            let is_first = identity(state, latest) == identity(seen, base);
            if generation != base.generation {
                latest.correction.measure = None;
            }
            (latest.generation, latest.window) = (generation, Some(window.clone()));
            format.into_iter().for_each(|format| latest.note_format(format));
            is_first
        })
        .await
    }

    fn settings(&self, Window { setup, system, .. }: &Window) -> Settings {
        Settings {
            policy: setup.policy.name(),
            format: setup.codec.format().to_string(),
            model: setup.codec.model().map(Into::into),
            max: setup.budget.max(),
            target: setup.budget.target(),
            overhead: setup.overhead.saturating_add(system.tokens()),
            reply: self.compactor.budget.reserved(),
        }
    }
}

/// A hash of the request. Should a release hash otherwise, a refused prompt is only sent once more.
fn fingerprint(Window { setup, system, .. }: &Window) -> u64 {
    let mut hasher = DefaultHasher::new();
    let system = system.messages.iter().map(|message| &message.json);
    setup.request.body(setup.codec.format(), system).hash(&mut hasher);
    hasher.finish()
}
