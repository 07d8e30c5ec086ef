//! What goes to an embedder, and how its vectors are kept and compared.

use history_core::Role;
use history_policy::{Embedding, LOOK_UP_TOOL, Pieces};

use crate::common::{say, step};

#[test]
fn pieces_are_few_and_short_and_have_both_ends() {
    let texts =
        [format!("Start. {}End.", "A plain sentence here. ".repeat(5_000)), "語".repeat(9_000)];
    for text in &texts {
        let pieces = Pieces::of_text(text, false);
        let pieces = pieces.texts();
        assert_eq!(pieces.len(), 8);
        assert!(pieces.iter().all(|piece| piece.len() <= 600));
        assert!(text.starts_with(&pieces[0]) && text.ends_with(&pieces[7]));
    }
    let gap = format!("One.{}Two.", "\n".repeat(2_000));
    assert_eq!(Pieces::of_text(&gap, false).texts().len(), 2);
    assert_eq!(Pieces::of_text(" \n", false), Pieces::default());
}

#[test]
fn secrets_are_masked_unless_they_are_to_be_kept() {
    let message = say(Role::User, "Log in with password=hunter2hunter2 please.");
    assert!(!Pieces::of(&message, false).texts()[0].contains("hunter2"));
    assert!(Pieces::of(&message, true).texts()[0].contains("hunter2"));
}

#[test]
fn look_ups_and_a_harnesss_notices_are_left_out() {
    let [call, _] = step(LOOK_UP_TOOL, r#"{"query":"spare key"}"#, "");
    assert_eq!(Pieces::of(&call, false), Pieces::default());
    let request = say(Role::User, "<system-reminder>Be brief.</system-reminder>\nWhere is it?");
    assert_eq!(Pieces::of(&request, false).texts(), ["Where is it?"]);
}

#[test]
fn rounding_keeps_the_cosine() {
    let wave = |step: f32| Vec::from_iter((0..384).map(|n| (n as f32 * step).sin() * 1e-3));
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    for step in [1.0, 1.002, 1.005, 1.01, 2.0] {
        let (one, other) = (wave(1.0), wave(step));
        let exact = dot(&one, &other) / (dot(&one, &one) * dot(&other, &other)).sqrt();
        let [one, other] = [one, other].map(|it| Embedding::new(&[it]).unwrap());
        assert!((one.similarity(&other).unwrap() - exact).abs() < 0.01, "{step}");
    }
}

#[test]
fn odd_vectors_are_refused_or_never_near() {
    let ragged = vec![vec![1.0], vec![1.0, 2.0]];
    for odd in [ragged, vec![vec![]], vec![vec![f32::NAN]], vec![vec![1.0; 70_000]]] {
        assert_eq!(Embedding::new(&odd), None);
    }
    let of = |vector: &[f32]| Embedding::new(&[vector.to_vec()]).unwrap();
    assert_eq!(of(&[0.0, 0.0]).similarity(&of(&[1.0, 0.0])), Some(0.0));
    assert_eq!(of(&[1.0]).similarity(&of(&[1.0, 0.0])), None);
    assert_eq!(Embedding::default().mean().similarity(&of(&[1.0])), None);
    for damaged in [&[][..], &[2], &[2, 0, 1], &[0, 0, 1]] {
        assert_eq!(Embedding::from_bytes(damaged), None);
    }
    assert_eq!(Embedding::from_bytes(&Embedding::default().to_bytes()), Some(Embedding::default()));
}
