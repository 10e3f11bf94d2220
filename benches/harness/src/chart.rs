//! Draws the quiet cells as bars on a logarithmic scale: right of the axis Weir wins, left it loses.

use std::fmt::{self, Write};

use crate::Condition;
use crate::cell::Bound;
use crate::comparison::{Comparison, short};

const WIDTH: f64 = 1040.0;
const TOP: f64 = 78.0;
const ROW: f64 = 18.0;
/// The columns between which bars are drawn; names stand left of them, and notes right.
const PLOT: (f64, f64) = (200.0, 660.0);
/// Blue and orange, which readers with any common colour blindness tell apart.
const WIN: &str = "#2b6cb0";
const LOSS: &str = "#dd6b20";

struct Bar<'a> {
    name: &'a str,
    note: String,
    ratio: f64,
    goal: f64,
}

/// A cell's first goal, in the state that it mostly ran in.
fn bar<'a>(states: &[Comparison<'a>]) -> Option<Bar<'a>> {
    let comparison = states
        .first()
        .filter(|first| first.cell.condition == Condition::Quiet)?;
    let verdict = comparison.verdicts().next()?;
    let (Bound::Ratio(goal), ratio) = (verdict.bound, verdict.ratio()?) else {
        return None;
    };
    let (rival, _) = verdict.rival?;
    let mut note = format!("{}x {rival} ({})", short(ratio), comparison.state.name());
    if let Some((peer, _)) = verdict.loses_to.filter(|&(peer, _)| peer != rival) {
        note = format!("{note}, loses to {peer}");
    }
    let name = comparison.cell.name.trim_end_matches("/quiet");
    ratio.is_normal().then_some(Bar {
        name,
        note,
        ratio,
        goal,
    })
}

fn text(svg: &mut String, (x, y): (f64, f64), attributes: &str, words: &str) -> fmt::Result {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    writeln!(
        svg,
        r#"<text x="{x:.1}" y="{y}" {attributes}>{words}</text>"#
    )
}

pub(crate) fn draw(comparisons: &[Comparison<'_>]) -> Result<String, fmt::Error> {
    let cells = comparisons.chunk_by(|a, b| a.cell.name == b.cell.name);
    let bars: Vec<Bar<'_>> = cells.filter_map(bar).collect();
    let powers = bars
        .iter()
        .flat_map(|bar| [bar.ratio.log2(), bar.goal.log2()]);
    let low = powers.clone().fold(-1.0, f64::min).floor();
    let high = powers.fold(1.0, f64::max).ceil();
    let x = |ratio: f64| PLOT.0 + (ratio.log2() - low) / (high - low) * (PLOT.1 - PLOT.0);
    let bottom = TOP + ROW * bars.len() as f64;
    let height = bottom + 16.0;

    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#1a202c">
<rect width="100%" height="100%" fill="#fff"/>
"##
    );
    let title = "Weir's speed as a multiple of its goal's rival, on a quiet machine";
    text(
        &mut svg,
        (16.0, 26.0),
        r#"font-size="16" font-weight="bold""#,
        title,
    )?;
    let key =
        "Logarithmic scale. Blue: ahead of that rival. Orange: behind it. Black mark: the goal.";
    text(&mut svg, (16.0, 45.0), r##"fill="#4a5568""##, key)?;
    for power in low as i32..=high as i32 {
        let (at, colour) = (
            x(2f64.powi(power)),
            if power == 0 { "#718096" } else { "#e2e8f0" },
        );
        writeln!(
            svg,
            r#"<path d="M{at:.1} {TOP}V{bottom}" stroke="{colour}"/>"#
        )?;
        let label = format!(
            "{}{}x",
            if power < 0 { "1/" } else { "" },
            2f64.powi(power.abs())
        );
        text(&mut svg, (at, TOP - 6.0), r#"text-anchor="middle""#, &label)?;
    }
    for (row, bar) in bars.iter().enumerate() {
        let y = TOP + ROW * row as f64;
        let colour = if bar.ratio < 1.0 { LOSS } else { WIN };
        let (axis, end, middle) = (x(1.0), x(bar.ratio), y + ROW / 2.0);
        writeln!(
            svg,
            r#"<path d="M{axis:.1} {middle}H{end:.1}" stroke="{colour}" stroke-width="11"/>"#
        )?;
        writeln!(
            svg,
            r##"<path d="M{:.1} {}v15" stroke="#000" stroke-width="2"/>"##,
            x(bar.goal),
            y + 1.5
        )?;
        text(&mut svg, (16.0, y + 13.0), "", bar.name)?;
        text(&mut svg, (PLOT.1 + 12.0, y + 13.0), "", &bar.note)?;
    }
    Ok(svg + "</svg>\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Sample;
    use crate::{Cell, Contender, Goal, Metric};

    #[test]
    fn a_note_names_a_winner_other_than_the_rival() {
        for (rivals, weir, note) in [
            (&["slow"], 10, "9.00x slow (near)"),
            (&["slow"], 60, "1.50x slow (near), loses to fast"),
            (&["fast"], 80, "0.50x fast (near)"),
        ] {
            let (unused, goal) = (|_| unreachable!(), Goal::times(1.0).against(rivals));
            let cell = Cell::new("test", &[Metric::PER_ITEM])
                .with_all(["fast", "slow"].map(|name| Contender::peer(name, unused)))
                .with(Contender::weir("weir", unused).goal(goal));
            let samples = [("fast", 40), ("slow", 90), ("weir", weir)]
                .map(|(name, time)| Sample::parse(&format!("{name}\tnear\t1\t{time}")).unwrap());
            let states = Comparison::by_state(&cell, &samples);
            assert_eq!(bar(&states).unwrap().note, note);
        }
    }
}
