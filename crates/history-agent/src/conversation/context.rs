//! Makes the next prompt: resume, compact if need be, and save.

use std::mem;

use history_core::{Budget, Message, Role, Rule, Tie};
use history_format::{Format, Repair, Request};
use history_policy::Compaction;
use history_source::store::Head;
use tracing::Instrument;

use super::checkpoint::{Checkpoint, Saved, Settings};
use super::{Conversation, window::Window};
use crate::{Error, Report};

/// How often a compaction is followed up for messages that arrived during it.
const FOLLOW_UPS: usize = 3;

/// What to send for the model's next reply, from [`Conversation::context`].
#[derive(Clone, Debug)]
pub struct Context {
    pub(super) format: Format,
    pub(super) request: Request,
    messages: Vec<Message>,
    report: Report,
    pub(super) settings: Settings,
    /// Which prompt this is: of which conversation, since which compaction, and of how many messages.
    serial: u64,
    generation: u64,
    pub(super) stored: u64,
    /// Its tokens by our count.
    pub(super) counted: u64,
}

impl Context {
    /// The request with the messages in it, ready to send.
    pub fn to_json(&self) -> String {
        self.request.body(self.format, self.messages.iter().map(|message| &message.json))
    }

    /// The prompt's messages. Their JSON is as it is sent, without an id or count of ours.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// How it was made. It accounts for the messages in the prompt and those that left in this call.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Whether the conversation's prompt still starts with this one.
    pub(super) fn is_extended_by(&self, head: &Head, checkpoint: &Checkpoint) -> bool {
        (self.serial, self.generation) == (head.serial, checkpoint.generation)
    }
}

/// What one call has saved so far.
#[derive(Default)]
struct Done {
    compactions: Vec<Compaction>,
    repairs: Vec<Repair>,
}

impl Conversation {
    /// The prompt for the model's next reply, as the messages of `request`.
    ///
    /// It reads the window and what came after it. If they pass the budget it compacts, and saves
    /// a checkpoint; otherwise the prompt extends the one before. No lock is held meanwhile: if
    /// another writer saves a checkpoint first, that one is used.
    ///
    /// # Errors
    ///
    /// While a call [awaits its result](Error::AwaitingResults), if what must stay is
    /// [too large](Error::Oversize) or [was refused](Error::Irreducible), or if the store fails.
    pub async fn context(&self, request: &Request) -> Result<Context, Error> {
        let span = tracing::info_span!("context", conversation = self.name);
        self.settle(request).instrument(span).await
    }

    async fn settle(&self, request: &Request) -> Result<Context, Error> {
        let (mut done, mut follow_ups) = (Done::default(), 0);
        let (mut head, mut checkpoint) = self.load().await?;
        loop {
            let made = self.step(&head, &checkpoint, request, &mut done).await;
            let (seen, base) = (head, checkpoint.generation);
            (head, checkpoint) = self.load().await?;
            if head.serial != seen.serial {
                // It was deleted meanwhile, so what was read may be of two conversations.
                done = Done::default();
                continue;
            }
            let Some(context) = made? else { continue };
            let missed = context.generation != base && head.messages > seen.messages;
            if !missed || follow_ups == FOLLOW_UPS {
                return Ok(context);
            }
            follow_ups += 1;
        }
    }

    /// Goes on from `checkpoint`. `None` means that there is more to do from the one now stored.
    async fn step(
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
            model: setup.codec.model().map(Into::into),
            max: setup.budget.max(),
            target: setup.budget.target(),
            overhead: setup.codec.overhead(&setup.request).total(),
            reply: self.compactor.budget.reserved(),
        }
    }
}
