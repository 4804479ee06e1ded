//! The report as one HTML file, with no script and nothing to fetch.

use maud::{DOCTYPE, Html, html};
use turnout_learn::{Gains, Point, Policy, Tiers};

use super::report::Report;

const STYLE: &str = "
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 66rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.1rem; margin-top: 2.2rem }
section { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #8884; text-align: left; white-space: pre }
.figure { text-align: right }
svg { max-width: 100%; font-size: 13px; fill: currentColor }
svg .note { paint-order: stroke; stroke: Canvas; stroke-width: 3px; font-size: 12px }
tr:hover { background: #8882 }
.grid { stroke: #8884 }
";
const COLOURS: [&str; 7] = ["#888888", "#2b7bd6", "#e0701a", "#2a9d5c", "#c9418f", "#8a63d2", "#b39500"];
/// The plot's left and top margins, and its width and height.
const FRAME: [f64; 4] = [60.0, 14.0, 520.0, 320.0];

struct Series {
    name: String,
    joined: bool,
    /// What is said of its points stands beside them, and not only in a tooltip.
    noted: bool,
    /// Each with what to say of it.
    points: Vec<(Point, String)>,
}

pub fn render(report: &Report) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                title { "turnout eval" }
                style { (Html::from_already_escaped_const(STYLE)) }
            }
            body {
                h1 { "turnout eval: " (report.cases) " cases" }
                @if let Some(tiers) = &report.tiers {
                    h2 { "Cost against quality, by tier" }
                    p {
                        "Up and to the left is better. Each tier is taken to cost five times the one below, and a "
                        "judge's own cost is not counted."
                    }
                    (plot("cost, against always COMPLEX", "served at or above the expected tier", &by_tier(tiers, report)))
                }
                @if let Some(gains) = &report.gains {
                    h2 { "Cost against quality, by source" }
                    p { "The prompts rated hardest go to the strong model first. APGR is the area under a curve." }
                    (plot("prompts sent to the strong model", "quality gap recovered", &by_source(gains)))
                }
                @for section in report.sections() {
                    h2 { (section.title) }
                    section { table {
                        tr { @for word in section.words { th { (word) } } @for it in section.figures { th.figure { (it) } } }
                        @for row in &section.rows {
                            tr { @for (nth, cell) in row.iter().enumerate() { td.figure[nth >= section.words.len()] { (cell) } } }
                        }
                    } }
                }
            }
        }
    };
    page.into_string()
}

fn by_tier(tiers: &Tiers, report: &Report) -> Vec<Series> {
    let fixed = tiers.fixed.into_iter().zip(["SIMPLE", "MEDIUM", "COMPLEX"].map(|tier| format!("always {tier}")));
    let named = |policy: &Policy| (policy.figures.point, format!("{}; {}", policy.gate, policy.bar));
    let judged = report.judge.iter().map(|_| Series {
        name: "with the judge, by gate and bar".to_owned(),
        joined: false,
        noted: false,
        points: report.policies.iter().map(named).collect(),
    });
    let always = Series { name: "always one tier".to_owned(), joined: true, noted: true, points: fixed.collect() };
    let signals = Series {
        name: "signals".to_owned(),
        joined: false,
        noted: true,
        points: vec![(tiers.all.point, "signals".into())],
    };
    [always].into_iter().chain(judged).chain([signals]).collect()
}

fn by_source(gains: &Gains) -> Vec<Series> {
    let curve = |name: &str, pgr: [f64; 11]| {
        let point = |(tenths, quality): (u8, f64)| (Point { cost: f64::from(tenths) / 10.0, quality }, name.to_owned());
        Series { name: name.to_owned(), joined: true, noted: false, points: (0..).zip(pgr).map(point).collect() }
    };
    let chance = curve("chance", std::array::from_fn(|tenths| tenths as f64 / 10.0));
    let measured = gains.sources.iter().filter(|(_, source)| source.apgr.value.is_finite());
    [chance].into_iter().chain(measured.map(|(name, source)| curve(name, source.pgr))).collect()
}

fn plot(across: &str, up: &str, series: &[Series]) -> Html {
    let [left, top, width, height] = FRAME;
    let qualities = || series.iter().flat_map(|it| &it.points).map(|(point, _)| point.quality);
    let (lowest, highest) = (qualities().fold(0.0, f64::min), qualities().fold(1.0, f64::max));
    let x = |cost: f64| (left + cost * width).round();
    let y = |quality: f64| (top + (highest - quality) / (highest - lowest) * height).round();
    let line =
        |it: &Series| it.points.iter().map(|(it, _)| format!("{},{} ", x(it.cost), y(it.quality))).collect::<String>();
    html! {
        svg viewBox="0 0 860 390" width="860" role="img" aria-label={ (up) " against " (across) } {
            @for percent in [0, 25, 50, 75, 100] {
                @let share = f64::from(percent) / 100.0;
                line.grid x1=(x(0.0)) x2=(x(1.0)) y1=(y(share)) y2=(y(share)) {}
                line.grid x1=(x(share)) x2=(x(share)) y1=(top) y2=(top + height) {}
                text x=(left - 8.0) y=(y(share) + 4.0) text-anchor="end" { (percent) "%" }
                text x=(x(share)) y=(top + height + 18.0) text-anchor="middle" { (percent) "%" }
            }
            text x=(x(0.5)) y=(top + height + 42.0) text-anchor="middle" { (across) }
            text transform={ "translate(12 " (top + height / 2.0) ") rotate(-90)" } text-anchor="middle" { (up) }
            @for ((row, it), colour) in (0..).zip(series).zip(COLOURS.iter().cycle()) {
                @if it.joined { polyline points=(line(it)) fill="none" stroke=(colour) stroke-width="2" {} }
                @for (point, note) in &it.points {
                    circle cx=(x(point.cost)) cy=(y(point.quality)) r=(if it.joined { 3 } else { 5 }) fill=(colour) {
                        title { (note) }
                    }
                    @if it.noted {
                        @let (gap, anchor) = if point.cost > 0.8 { (-4.0, "end") } else { (8.0, "start") };
                        text.note x=(x(point.cost) + gap) y=(y(point.quality) + 18.0) text-anchor=(anchor) { (note) }
                    }
                }
                circle cx=(left + width + 30.0) cy=(24 + row * 22) r="5" fill=(colour) {}
                text x=(left + width + 42.0) y=(28 + row * 22) { (it.name) }
            }
        }
    }
}
