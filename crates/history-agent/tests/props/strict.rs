//! The guarantees, for servers with rules of their own.

use history_agent::Conversation;
use history_agent::store::MemoryStore;

use super::*;
use crate::servers::{self, History, assert_accepted};

fn compactor(settings: &Settings, history: &History) -> Compactor {
    Settings { format: history.format, strips: false, ..*settings }
        .compactor()
        .with_model(history.model)
}

/// Judges `sent` afresh, and gives its tokens.
fn accept(compactor: &Compactor, history: &History, sent: &[String]) -> u64 {
    let sent = document(sent);
    let codec = compactor.codec(&sent).unwrap();
    let messages = sent.decode(&codec).unwrap();
    let mut faults = check(&codec, sent.request(), &messages);
    faults.retain(|finding| finding.kind.is_fault());
    assert_eq!(faults, [], "{:#?}", texts(&messages));
    assert_accepted(history.model, &texts(&messages));
    messages.iter().skip(sent.superseded(history.format)).map(|message| message.tokens).sum()
}

fn settings_in(messages: &[String]) -> usize {
    let marks = ["tool_removal", "output_config", "configuration_update", "additional_tools"];
    messages.iter().filter(|json| marks.iter().any(|mark| json.contains(mark))).count()
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_prompt_is_accepted_fits_and_keeps_every_setting(settings in settings(), history in servers::history(), stable: bool) {
        let compactor = compactor(&settings, &history);
        let compacted = compact(&if stable { compactor.clone().stable() } else { compactor.clone() }, &history.messages);
        let sent = texts(compacted.messages());
        let tokens = accept(&compactor, &history, &sent);
        prop_assert_eq!(settings_in(&sent), settings_in(&history.messages));
        // A setting's count includes its bridges, which a fresh count would take twice.
        if history.format != Format::Anthropic || settings_in(&sent) == 0 {
            prop_assert!(tokens <= settings.max + compacted.report().over_by);
        }
    }

    #[test]
    fn a_session_gives_the_stable_prompt(settings in settings(), history in servers::history()) {
        let compactor = compactor(&settings, &history);
        let mut session = compactor.session();
        for len in 1..=history.messages.len() {
            let so_far = &history.messages[..len];
            let prompt = block_on(session.advance(format!("[{}]", so_far.join(",")))).unwrap();
            prop_assert_eq!(texts(prompt.messages()), texts(compact(&compactor.clone().stable(), so_far).messages()));
        }
    }

    #[test]
    fn a_stored_conversation_alternates_and_only_grows_between_compactions(settings in settings(), history in servers::history()) {
        let compactor = compactor(&settings, &history);
        // Signatures come and go with the current turn, markers move, and a store takes no id twice.
        if history.format != Format::Chat || history.model.starts_with("gemini") {
            return Ok(());
        }
        block_on(async {
            let chat = Conversation::open(MemoryStore::new(), "c", compactor.clone()).await.unwrap();
            let mut previous = Vec::new();
            for json in &history.messages {
                chat.push(json).await.unwrap();
                // It is refused while a call awaits its result.
                let Ok(context) = chat.context(&Request::default()).await else { continue };
                let sent = texts(context.messages());
                accept(&compactor, &history, &sent);
                // A request loses its passages if another overtakes it before the reply.
                if !json.contains(r#""role":"assistant""#) {
                    previous.pop_if(|last: &mut String| last.contains("<recalled_messages>"));
                }
                assert!(context.report().compactions > 0 || sent.starts_with(&previous), "{previous:#?} {sent:#?}");
                previous = sent;
            }
        });
    }
}
