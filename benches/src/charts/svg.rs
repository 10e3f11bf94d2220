//! What the charts share: a page, and plots over a run of three equal phases.

use std::time::Duration;

const LEFT: f64 = 64.0;
const RIGHT: f64 = 670.0;
const PALE: &str = r##"fill="#4a5568""##;
const CENTRED: &str = r##"fill="#4a5568" text-anchor="middle""##;
// Colours that readers with any common colour blindness tell apart.
pub const BLACK: &str = "#1a202c";
pub const ORANGE: &str = "#c05621";
pub const BLUE: &str = "#2b6cb0";

fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    format!("<text x=\"{x:.0}\" y=\"{y:.0}\" {style}>{words}</text>\n")
}

/// A whole picture: the title, a line that explains it, and `body`.
pub fn page(height: u32, title: &str, key: &str, body: &str) -> String {
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"880\" height=\"{height}\" \
         viewBox=\"0 0 880 {height}\" font-family=\"sans-serif\" font-size=\"13\" fill=\"{BLACK}\">\n\
         <title>{title}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}{}{body}</svg>",
        text(16.0, 28.0, r#"font-size="17" font-weight="bold""#, title),
        text(16.0, 49.0, PALE, key),
    )
}

/// A series' name and a note under it, to the right of the plots.
pub fn label(y: f64, colour: &str, name: &str, note: &str) -> String {
    let bold = format!(r#"fill="{colour}" font-weight="bold""#);
    text(RIGHT + 10.0, y - 2.0, &bold, name) + &text(RIGHT + 10.0, y + 14.0, PALE, note)
}

/// An area with the run's time from left to right.
pub struct Plot {
    pub top: f64,
    pub bottom: f64,
    pub length: Duration,
    /// The labels of the evenly spaced grid lines, from the bottom.
    pub grid: &'static [&'static str],
    /// Where a value lies, in grid lines from the bottom.
    pub scale: fn(f64) -> f64,
}

impl Plot {
    fn x(&self, seconds: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * seconds / self.length.as_secs_f64()
    }

    fn y_of_line(&self, line: f64) -> f64 {
        let share = line / (self.grid.len() - 1) as f64;
        self.bottom - (self.bottom - self.top) * share.clamp(0.0, 1.0)
    }

    pub fn y(&self, value: f64) -> f64 {
        self.y_of_line((self.scale)(value))
    }

    /// The grid and both axes, with the middle phase shaded.
    pub fn axes(&self) -> String {
        let Self { top, bottom, .. } = self;
        let [from, to] = [1.0, 2.0].map(|phase| LEFT + (RIGHT - LEFT) * phase / 3.0);
        let mut svg =
            format!("<path d=\"M{from} {top}H{to}V{bottom}H{from}z\" fill=\"#f1f4f8\"/>\n");
        for (line, label) in self.grid.iter().enumerate() {
            let y = self.y_of_line(line as f64);
            svg += &format!("<path d=\"M{LEFT} {y}H{RIGHT}\" stroke=\"#d5dce5\"/>\n");
            let style = format!(r#"{PALE} text-anchor="end""#);
            svg += &text(LEFT - 8.0, y + 4.0, &style, label);
        }
        for second in (0..=self.length.as_secs()).step_by(2) {
            let words = format!("{second} s");
            svg += &text(self.x(second as f64), bottom + 20.0, CENTRED, &words);
        }
        svg
    }

    /// A caption above each phase.
    pub fn phases(&self, captions: [String; 3]) -> String {
        let middles = [0.5, 1.5, 2.5].map(|phase| LEFT + (RIGHT - LEFT) * phase / 3.0);
        let caption = |(x, words): (f64, String)| text(x, self.top - 9.0, CENTRED, &words);
        middles.into_iter().zip(captions).map(caption).collect()
    }

    /// A heading, `rise` above the plot.
    pub fn heading(&self, rise: f64, words: &str) -> String {
        text(16.0, self.top - rise, r#"font-weight="bold""#, words)
    }

    fn points(&self, points: impl Iterator<Item = (f64, f64)>) -> String {
        let point = |(seconds, value)| format!("{:.1},{:.1}", self.x(seconds), self.y(value));
        points.map(point).collect::<Vec<_>>().join(" ")
    }

    /// A line through points of seconds and values.
    pub fn line(&self, colour: &str, points: &[(f64, f64)]) -> String {
        let line = self.points(points.iter().copied());
        format!(
            "<polyline points=\"{line}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"2\"/>\n"
        )
    }

    /// A line through `low`, and a pale band from there up to `high`.
    pub fn band(&self, colour: &str, low: &[(f64, f64)], high: &[(f64, f64)]) -> String {
        let outline = self.points(low.iter().chain(high.iter().rev()).copied());
        format!("<polygon points=\"{outline}\" fill=\"{colour}\" opacity=\".25\"/>\n")
            + &self.line(colour, low)
    }
}
