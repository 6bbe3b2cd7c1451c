//! `latimer align`.

use crate::{LATIMER, Run, run};

fn align(flags: &[&str], text: impl AsRef<[u8]>) -> Run {
    let start = ["align", "../samples/speech.flac", "--model", "tiny", "--text", "-"];
    run(LATIMER, &[&start[..], flags].concat(), text)
}

#[test]
fn a_text_is_timed_however_it_was_saved_and_what_was_not_said_is_marked() {
    let text =
        "The morning train leaves the station early,\nso please bring a warm coat.\n\nAnd hats.";
    let done = align(&[], text);
    let lines = Vec::from_iter(done.out.lines().map(|line| line.rsplit('\t').next().unwrap()));
    let said = Vec::from_iter(text.lines());
    assert_eq!(lines, ["text", said[0], said[1], "[not spoken] And hats."], "{}", done.err);
    assert!(done.err.contains("2 word(s) of the text were not heard, from line 4"));

    let saved = format!("\u{feff}{}", text.replace('\n', " \r\n"));
    let saved = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(align(&[], saved).out, done.out);
    let wrong = align(&[], "Quite another thing.");
    assert!(wrong.status == 1 && wrong.err.contains("none of the text was heard"), "{}", wrong.err);
    align(&[], " \n").assert_refused(1, "has no words");
    align(&[], b"caf\xe9").assert_refused(1, "UTF-8");
}
