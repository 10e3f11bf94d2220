//! Draws the headlines on a logarithmic scale, with a mark for each condition: right of the axis Weir
//! wins, left it loses.

use std::fmt::{self, Write};

use crate::summary::Summary;
use crate::{Condition, Headline};

const WIDTH: f64 = 940.0;
const TOP: f64 = 84.0;
const ROW: f64 = 24.0;
/// The columns between which marks are drawn. Titles stand left of them.
const PLOT: (f64, f64) = (440.0, 910.0);
/// Blue and orange, which readers with any common colour blindness tell apart.
const WIN: &str = "#2b6cb0";
const LOSS: &str = "#dd6b20";

/// A headline's ratio under each condition that its workload is run in.
fn marks(headline: &Headline, summaries: &[Summary<'_>]) -> Vec<(Condition, f64)> {
    let workload = (Condition::ALL.iter())
        .find_map(|condition| headline.cell.strip_suffix(&format!("/{condition}")));
    let mark = |condition| {
        let cell = match workload {
            Some(workload) => format!("{workload}/{condition}"),
            None => (condition == Condition::Quiet).then(|| headline.cell.to_owned())?,
        };
        let ratio = headline.in_cell(&cell, summaries)?.verdict.ratio()?;
        ratio.is_normal().then_some((condition, ratio))
    };
    Condition::ALL.into_iter().filter_map(mark).collect()
}

/// A condition's shape, as a path around its centre, and its name.
fn symbol(condition: Condition) -> (&'static str, &'static str) {
    match condition {
        Condition::Quiet => ("m-6 0a6 6 0 1 0 12 0a6 6 0 1 0 -12 0", "quiet"),
        Condition::Busy => ("m0 -6l6 11h-12z", "beside busy processes"),
        Condition::OneCpu => ("m-4.5 -4.5h9v9h-9z", "on one CPU"),
    }
}

fn mark(svg: &mut String, (x, y): (f64, f64), condition: Condition, colour: &str) -> fmt::Result {
    let (shape, _) = symbol(condition);
    let paint = match condition {
        Condition::Quiet => format!(r#"fill="{colour}""#),
        _ => format!(r#"fill="none" stroke="{colour}" stroke-width="1.5""#),
    };
    writeln!(svg, r#"<path d="M{x:.1} {y}{shape}" {paint}/>"#)
}

fn text(svg: &mut String, (x, y): (f64, f64), attributes: &str, words: &str) -> fmt::Result {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    writeln!(
        svg,
        r#"<text x="{x:.1}" y="{y}" {attributes}>{words}</text>"#
    )
}

pub(crate) fn draw(
    headlines: &[Headline],
    summaries: &[Summary<'_>],
) -> Result<String, fmt::Error> {
    let rows: Vec<_> = headlines.iter().map(|row| marks(row, summaries)).collect();
    let powers = rows.iter().flatten().map(|(_, ratio)| ratio.log2());
    let low = powers.clone().fold(-1.0, f64::min).floor();
    let high = powers.fold(1.0, f64::max).ceil();
    let x = |ratio: f64| PLOT.0 + (ratio.log2() - low) / (high - low) * (PLOT.1 - PLOT.0);
    let bottom = TOP + ROW * rows.len() as f64;
    let height = bottom + 16.0;

    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#1a202c">
<rect width="100%" height="100%" fill="#fff"/>
"##
    );
    let title = "Weir's ratio to its rival. Blue is ahead, and orange behind";
    let bold = r#"font-size="16" font-weight="bold""#;
    text(&mut svg, (16.0, 26.0), bold, title)?;
    for (condition, at) in Condition::ALL.into_iter().zip([22.0, 92.0, 262.0]) {
        mark(&mut svg, (at, 46.0), condition, "#4a5568")?;
        text(&mut svg, (at + 12.0, 50.0), "", symbol(condition).1)?;
    }
    for power in low as i32..=high as i32 {
        let at = x(2f64.powi(power));
        let colour = if power == 0 { "#718096" } else { "#e2e8f0" };
        writeln!(
            svg,
            r#"<path d="M{at:.1} {TOP}V{bottom}" stroke="{colour}"/>"#
        )?;
        let over = if power < 0 { "1/" } else { "" };
        let label = format!("{over}{}x", 2f64.powi(power.abs()));
        text(&mut svg, (at, TOP - 6.0), r#"text-anchor="middle""#, &label)?;
    }
    for (row, (headline, marks)) in headlines.iter().zip(rows).enumerate() {
        let (y, (left, right)) = (TOP + ROW * (row as f64 + 0.5), PLOT);
        writeln!(svg, r##"<path d="M{left} {y}H{right}" stroke="#edf2f7"/>"##)?;
        text(
            &mut svg,
            (16.0, y + 4.0),
            "",
            &headline.title.replace('`', ""),
        )?;
        for (condition, ratio) in marks {
            let colour = if ratio < 1.0 { LOSS } else { WIN };
            mark(&mut svg, (x(ratio), y), condition, colour)?;
        }
    }
    Ok(svg + "</svg>\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Goal;
    use crate::headlines::tests::HEADLINE;
    use crate::summary::tests::{cell, summarise};

    #[test]
    fn a_headline_is_marked_under_every_condition_that_was_run() {
        let [quiet, busy] = ["test/quiet", "test/busy"].map(|name| cell(name, Goal::times(1.0)));
        let mut summaries = summarise(&quiet, &[("near", [40, 90, 10])]);
        summaries.extend(summarise(&busy, &[("near", [40, 90, 80])]));
        assert_eq!(
            marks(&HEADLINE, &summaries),
            [(Condition::Quiet, 4.0), (Condition::Busy, 0.5)]
        );
        let svg = draw(&[HEADLINE], &summaries).unwrap();
        assert_eq!(
            [WIN, LOSS].map(|colour| svg.matches(colour).count()),
            [1, 1]
        );
    }
}
