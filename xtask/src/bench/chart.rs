//! Draws each race as two bars, with the peer's time as the full width.

use super::summary::Race;

const LEFT: f64 = 200.0;
const WIDTH: f64 = 400.0;
const ROW: usize = 56;

pub(super) fn draw(races: &[Race]) -> String {
    let height = ROW * races.len() + 40;
    let rows = races.iter().enumerate().map(|(index, race)| row(race, 40 + ROW * index));
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="860" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="22" font-weight="bold">Median time, against the fastest peer. Shorter is better.</text>
{}</svg>
"##,
        String::from_iter(rows)
    )
}

fn row(race: &Race, top: usize) -> String {
    let (ours, peer) = (race.ours.timings.median, race.peer.timings.median);
    let bar = |top: usize, seconds: f64, colour: &str, label: String| {
        let width = WIDTH * seconds / ours.max(peer);
        let (end, line) = (LEFT + width + 6.0, top + 14);
        format!(
            "<rect x=\"{LEFT}\" y=\"{top}\" width=\"{width:.0}\" height=\"18\" fill=\"{colour}\"/>\
             <text x=\"{end:.0}\" y=\"{line}\">{label}</text>\n"
        )
    };
    let name = race.workload.replace('`', "").replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"12\" y=\"{}\">{name}</text>\n", top + 24)
        + &bar(
            top,
            ours,
            "#1f6feb",
            format!("Latimer {ours:.2} s, {:.2} times as fast", race.ratio()),
        )
        + &bar(
            top + 20,
            peer,
            "#adb5bd",
            format!("{} {peer:.2} s", race.peer.name.split(',').next().unwrap_or_default()),
        )
}
