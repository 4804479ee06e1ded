//! `turnout classify` and `turnout eval`.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};
use turnout_tests::*;

use crate::judge::{Oracle, verdict};
use crate::smart::{EASY, HARD, ROUTINE};

#[test]
fn classify_answers_each_line_and_names_a_bad_one() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (easy, hard) = (
        json!({ "id": 1, "prompt": EASY, "tier": 7 }),
        json!({ "id": "b", "messages": [{ "role": "user", "content": HARD }] }),
    );
    fs::write(&file, format!("{easy}\n{{\"id\":2}}\n\n{hard}\n")).unwrap();
    let output = turnout().arg("classify").stdin(Stdio::from(file.reopen().unwrap())).output().unwrap();
    let rows: Vec<Value> =
        output.stdout.trim_ascii().split(|it| *it == b'\n').map(|it| serde_json::from_slice(it).unwrap()).collect();
    assert_eq!(
        json!([rows[0]["id"], rows[0]["tier"], rows[1]["id"], rows[1]["tier"]]),
        json!([1, "SIMPLE", "b", "COMPLEX"])
    );
    assert!(
        rows[0]["complexity"].as_f64() < rows[1]["complexity"].as_f64() && rows[0]["confidence"].as_f64() > Some(0.5)
    );
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("line 2: it has neither"));
}

#[tokio::test]
async fn an_ask_and_its_label_read_the_same_however_they_were_typed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut figures = Vec::new();
    for (prompt, tier) in [("Écris l'en-tête", "medium"), ("E\u{301}cris\u{A0}l’en-te\u{302}te", " Medium ")] {
        fs::write(&file, format!("\u{FEFF}{}\r\n", json!({ "prompt": prompt, "expected_tier": tier }))).unwrap();
        let metrics = run(turnout().args(["eval", "--json", "--cases"]).arg(file.path())).await.ok().json();
        figures.push(metrics["tiers"].clone());
    }
    assert!(figures[0]["all"]["cases"] == 1 && figures[0] == figures[1], "{figures:#?}");

    for (line, cause) in [
        ("[", "line 1: each line must be one JSON object"),
        (r#"{"prompt":"hi","expected_tier":"easy"}"#, "not small, medium or high"),
        (r#"{"prompt":"hi","weak_score":1}"#, "weak_score and strong_score go together"),
    ] {
        fs::write(&file, line).unwrap();
        let output = turnout().args(["eval", "--cases"]).arg(file.path()).output().unwrap();
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}

#[tokio::test]
async fn the_shipped_weights_are_precise_on_small_asks_that_they_never_saw() {
    let metrics = run(turnout().args(["eval", "--json"])).await.ok().json();
    let all = &metrics["tiers"]["all"];
    assert!(all["cases"].as_u64() >= Some(300), "{all:#}");
    assert!(
        all["small_precision"]["value"].as_f64() >= Some(0.9) && all["small_recall"]["value"].as_f64() >= Some(0.5),
        "{all:#}"
    );
}

#[tokio::test]
async fn eval_measures_a_judge_under_each_gate_and_bar_and_cross_validates_scores() {
    let (oracle, folder) = (Oracle::start(verdict("complex", 0.8)).await, tempfile::tempdir().unwrap());
    let labelled = [(EASY, "small"), (ROUTINE, "high"), (HARD, "high"), ("hi", "small")];
    let labelled = labelled.map(|(prompt, tier)| json!({ "prompt": prompt, "expected_tier": tier, "subset": "<b>" }));
    // Only the prompts about zebras need the strong model.
    let scored = (0..200).map(|nth| {
        let prompt = format!("Quiz {nth} concerns {}", ["zebras", "apples"][nth % 2]);
        json!({ "prompt": prompt, "source": "quiz", "weak_score": nth % 2, "strong_score": 1 })
    });
    let cases = folder.path().join("cases.jsonl");
    fs::write(&cases, labelled.into_iter().chain(scored).map(|case| format!("{case}\n")).collect::<String>()).unwrap();

    let mut eval = turnout();
    eval.args(["eval", "--folds", "2", "--judge", "systemone", "--judge-url", &oracle.url, "--cases"]).arg(&cases);
    assert!(run(eval.arg("--out").arg(folder.path())).await.ok().stdout.contains("mean of sources"));
    let metrics: Value = serde_json::from_slice(&fs::read(folder.path().join("metrics.json")).unwrap()).unwrap();
    assert_eq!((oracle.asked().len(), &metrics["judge"]["decided"]["accuracy"]["value"]), (4, &json!(0.5)));
    let always = metrics["policies"].as_array().unwrap().iter().filter(|policy| policy["gate"] == "always");
    let figures: Vec<_> = always.map(|it| json!([it["applied_rate"], it["figures"]["accuracy"]["value"]])).collect();
    assert_eq!(figures[..2], [json!([1.0, 0.5]), json!([0.0, 0.75])]);
    assert!(
        (metrics["gains"]["sources"]["quiz"]["apgr"]["value"].as_f64().unwrap() - 0.75).abs() < 0.01,
        "{metrics:#}"
    );
    let page = fs::read_to_string(folder.path().join("report.html")).unwrap();
    assert!(page.matches("<svg").count() == 2 && page.contains("&lt;b&gt;") && !page.contains("<b>"));
}
