//! Markdown.

use latimer::{Format, Segment};

use crate::plain;

#[test]
fn a_pause_ends_a_paragraph_only_after_a_sentence() {
    let heard = [
        Segment::new(1.0..2.0, " Good morning."),
        Segment::new(2.5..4.0, " It is"),
        Segment::new(7.0..8.0, " cold."),
        Segment::new(9.0..9.5, " "),
        Segment::new(11.0..12.0, " Come in."),
        Segment::new(3723.0..3724.0, "再见。"),
        Segment::new(3724.0..3725.0, "晚安。"),
    ];
    let expected =
        "**0:01** Good morning. It is cold.\n\n**0:11** Come in.\n\n**1:02:03** 再见。晚安。\n";
    assert_eq!(plain(Format::Md, &heard), expected);
}

#[test]
fn unbroken_speech_is_divided_by_length() {
    for (text, most) in
        [(" This sentence has forty characters in it.", 700), (" no marks at all", 1150)]
    {
        let second = |start: i32| Segment::new(f64::from(start)..f64::from(start + 1), text);
        let markdown = plain(Format::Md, &Vec::from_iter((0..300).map(second)));
        let lengths = Vec::from_iter(markdown.split("\n\n").map(str::len));
        assert!(lengths[0] >= 600 && lengths.iter().all(|&length| length <= most), "{lengths:?}");
    }
}

#[test]
fn spoken_markup_stays_text() {
    let heard = [Segment::new(0.0..1.0, "# *a* _b_ `c` [d](e) <f> &lt; ~g~ $h$ \\\n\n- i")];
    let expected = r"**0:00** # \*a\* \_b\_ \`c\` \[d\](e) \<f> \&lt; \~g\~ \$h\$ \\  - i";
    assert_eq!(plain(Format::Md, &heard).trim_end(), expected);
}
