use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use proptest::prelude::*;
use serde_json::{Value, json};
use turnout_catalog::{Source, import};

const BFCL: &str = "Rank,Overall Acc,Model,Irrelevance Detection\n\
    1,70.5%,Wren-2 (FC),80.00%\n2,61%,Wren-2 (Prompt),95%\n3,40%,Heron Mini (FC thinking),N/A\n4,N/A,Stilt,50%\n";
const AIDER: &str = "- {model: wren-2 (high), pass_rate_2: 60.0, percent_cases_well_formed: 99.1, date: 2026-01-02}\n";

fn scores(source: Source, bytes: impl AsRef<[u8]>) -> Value {
    json!(import(source, bytes.as_ref()).unwrap().edition.scores)
}

fn failure(source: Source, text: &str) -> String {
    format!("{:#}", import(source, text.as_bytes()).unwrap_err())
}

fn arena() -> Vec<u8> {
    let schema =
        "message m { required binary model_name (UTF8); required binary category (UTF8); required double rating; }";
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file =
        SerializedFileWriter::new(Vec::new(), Arc::new(parse_message_type(schema).unwrap()), properties.into())
            .unwrap();
    let mut group = file.next_row_group().unwrap();
    for texts in [["wren-2", "wren-2"], ["overall", "coding"]] {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<ByteArrayType>().write_batch(&texts.map(ByteArray::from), None, None).unwrap();
        column.close().unwrap();
    }
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<DoubleType>().write_batch(&[1401.5, 1500.0], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn a_models_best_row_counts_and_a_missing_figure_is_unknown() {
    let expected = json!({
        "wren-2": { "bfcl_overall": 70.5, "bfcl_irrelevance": 80.0 },
        "heron-mini-thinking": { "bfcl_overall": 40.0 },
        "stilt": { "bfcl_irrelevance": 50.0 },
    });
    let from_a_spreadsheet = format!("sep=;\nResults, by model;;;\n\n{}", BFCL.replace(',', ";").replace('.', ","));
    for text in [
        from_a_spreadsheet,
        BFCL.to_owned(),
        format!("\u{feff}{}  \r\n", BFCL.replace('\n', "\r\n")),
        BFCL.replace(',', ";"),
    ] {
        assert_eq!(scores(Source::Bfcl, text), expected);
    }
    assert_eq!(
        import(Source::Bfcl, BFCL.replace("61%", "high").as_bytes()).unwrap().warnings,
        [
            "\"Irrelevance Detection\" is N/A or empty in 1 of 4 rows (the first is heron-mini-thinking), which count as unknown",
            "\"Overall Acc\" is N/A or empty in 1 of 4 rows (the first is stilt), which count as unknown",
            "\"Overall Acc\" is not a score in 1 of 4 rows (the first is wren-2: \"high\"), which count as unknown",
        ]
    );
}

#[test]
fn each_leaderboard_gives_its_own_signals() {
    assert_eq!(
        scores(Source::Aider, AIDER),
        json!({ "wren-2-high": { "aider_pass_rate": 60.0, "aider_well_formed": 99.1 } })
    );
    assert_eq!(scores(Source::Lmarena, arena()), json!({ "wren-2": { "arena_rating": 1401.5 } }));
    assert_eq!(scores(Source::ArenaHard, "model,score\nwren-2,33.5\n"), json!({ "wren-2": { "arena_hard": 33.5 } }));
    let evaluations = json!({ "artificial_analysis_intelligence_index": 41, "artificial_analysis_coding_index": 30.5 });
    let analysis = json!({ "data": [{ "slug": "wren-2", "evaluations": evaluations }] }).to_string();
    assert_eq!(
        scores(Source::ArtificialAnalysis, analysis),
        json!({ "wren-2": { "aa_intelligence": 41.0, "aa_coding": 30.5 } })
    );
    let arenas =
        [("agents", 1100), ("agents", 1200), ("models", 900)].map(|(arena, elo)| json!({ "arena": arena, "elo": elo }));
    let benchmarks = json!({ "artificial_analysis": { "agentic_index": 12 }, "design_arena": arenas });
    let model =
        json!({ "id": "birds/wren-2:free", "pricing": { "prompt": "0", "completion": "0" }, "benchmarks": benchmarks });
    let expected = json!({ "wren-2": { "aa_agentic": 12.0, "design_arena_agents": 1150.0 } });
    assert_eq!(scores(Source::Openrouter, json!({ "data": [model] }).to_string()), expected);
}

#[test]
fn every_price_list_is_read_as_dollars_per_million() {
    let pricing = json!({ "prompt": "0.0000001", "completion": "0.0000004" });
    let lists = [
        (
            Source::Openrouter,
            "openrouter",
            json!({ "data": [{ "id": "m", "pricing": pricing, "context_length": 8000 }] }),
        ),
        (
            Source::ModelsDev,
            "h",
            json!({ "h": { "models": { "m": { "cost": { "input": 0.1, "output": 0.4 }, "limit": { "context": 8000 } } } } }),
        ),
        (
            Source::Litellm,
            "h",
            json!({ "h/m": { "litellm_provider": "h", "input_cost_per_token": 1e-7, "output_cost_per_token": 4e-7, "max_input_tokens": 8000 } }),
        ),
    ];
    for (source, host, list) in lists {
        let listing = &import(source, list.to_string().as_bytes()).unwrap().edition.listings[host]["m"];
        assert_eq!((listing.price.map(|it| (it.input, it.output)), listing.context), (Some((0.1, 0.4)), Some(8000)));
    }
}

#[test]
fn a_source_that_cannot_be_read_says_why() {
    for source in Source::ALL {
        assert_eq!(failure(source, "\n<!DOCTYPE html><title>502</title>"), "it is an HTML page, and not the data");
        assert_eq!(failure(source, ""), "it is empty");
    }
    for (source, text, cause) in [
        (Source::Bfcl, BFCL.replace("Overall Acc", "Accuracy"), "it has no \"Overall Acc\" column"),
        (Source::Bfcl, BFCL.to_owned() + "5,12", "line 6 has 2 cells"),
        (Source::Aider, AIDER.replace("pass_rate_2", "rate"), "it has no \"pass_rate_2\" column"),
        (Source::Aider, AIDER.replace("60.0", "N/A"), "\"pass_rate_2\" is N/A or empty in 1 of 1 rows"),
        (Source::Openrouter, r#"{"error":"slow down"}"#.to_owned(), "it has no \"data\" list"),
        (Source::Openrouter, r#"{"data":[{"id":"m","cost":1}]}"#.to_owned(), "none of its models has a price"),
        (Source::ModelsDev, r#"{"error":"slow down"}"#.to_owned(), "it holds no model"),
    ] {
        assert!(failure(source, &text).contains(cause), "{}", failure(source, &text));
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn a_damaged_file_gives_an_error_or_scores_in_range(at: prop::sample::Index, byte: u8, cut: bool) {
        for (source, mut bytes) in [(Source::Bfcl, BFCL.into()), (Source::Aider, AIDER.into()), (Source::Lmarena, arena())] {
            let at = at.index(bytes.len());
            if cut { bytes.truncate(at) } else { bytes[at] = byte }
            for signals in import(source, &bytes).unwrap_or_default().edition.scores.values() {
                prop_assert!(signals.values().all(|value| (0.0..=10_000.0).contains(value)));
            }
        }
    }
}
