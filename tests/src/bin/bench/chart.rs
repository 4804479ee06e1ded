//! Bars of CPU per request, as multiples of the floor, on a logarithmic scale.

use std::fmt::Write;

const PANEL: usize = 440;
const LABEL: f64 = 125.0;
const DECADE: f64 = 70.0;
const ROW: usize = 18;

pub struct Group {
    pub title: String,
    /// Gateways and their multiples: the floor, turnout, then peers.
    pub bars: Vec<(String, f64)>,
}

pub fn draw(groups: &[Group]) -> String {
    let height = (groups.iter().map(|group| group.bars.len()).max().unwrap_or(0) + 2) * ROW;
    let (width, total) = (2 * PANEL, 2 * ROW + height * groups.len().div_ceil(2));
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {total}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="{width}" height="{total}" fill="#fff"/>
<text x="10" y="20" font-size="14">CPU per request over all of a gateway's processes, as a multiple of Envoy with no filter. The scale is logarithmic.</text>
"##
    );
    for (nth, group) in groups.iter().enumerate() {
        let (left, top) = (10 + nth % 2 * PANEL, 3 * ROW + nth / 2 * height);
        let _ =
            writeln!(svg, r#"<g transform="translate({left} {top})"><text font-weight="bold">{}</text>"#, group.title);
        for (row, (name, multiple)) in group.bars.iter().enumerate() {
            let y = (row + 1) * ROW;
            let length = DECADE * (2.0 * multiple).log10().max(0.0);
            let (name, colour) =
                (name.replace('&', "&amp;").replace('<', "&lt;"), if row == 1 { "#0a7d55" } else { "#9aa3ad" });
            let _ = writeln!(
                svg,
                r#"<text y="{y}">{name}</text><rect x="{LABEL}" y="{}" width="{length:.0}" height="13" fill="{colour}"/><text x="{:.0}" y="{y}">{multiple:.1}×</text>"#,
                y - 11,
                LABEL + length + 5.0,
            );
        }
        svg.push_str("</g>\n");
    }
    svg + "</svg>\n"
}
