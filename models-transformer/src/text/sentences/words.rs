//! The words that decide whether a full stop ends a sentence, in the larger European languages.

/// Abbreviations that stand before a name or in mid-sentence.
const NEVER_LAST: &str = "\
    Adm Amb Atty Brig Capt Cdr Cmdr Col Cpl Det Dr Drs Fr Ft Gen Gov Hon Insp Lt Maj Messrs Mr Mrs \
    Ms Mt Pres Prof Pvt Rep Reps Rev Sen Sens Sgt Supt approx cf e.g i.e v viz vs \
    Dipl Frl Hr Hrn Ing bspw bzgl bzw ca d.h ehem evtl exkl geb ggf inkl insb lt sog u.a vgl z.B \
    zzgl Mgr Mlle Mme MM Ste env Avda Dña Dra Sra Sras Sres Srta Dott Sig Avv dhr mevr bijv \
    np tzw ul prof dr гр им проф св см тов ул";

/// Abbreviations that may also be a sentence's last word.
const SOMETIMES_LAST: &str = "\
    Assn Ave Blvd Bros Calif Co Corp Dept Fla Inc Jr Ltd Mass Ph.D Rd Sr St Univ al dept etc ft lb \
    lbs oz Jan Feb Apr Aug Sep Sept Oct Nov Dec Okt Dez Abb Abs Bd Hrsg Jh Mio Mrd Nr Std Str Tel \
    usw Ud Uds Cie ecc enz руб тыс млн млрд гг др";

/// Words that are abbreviations when a number follows.
const BEFORE_NUMBERS: &str = "\
    Art Ch Eq Fig Figs Jul Jun Kap Mar No Nos Op Sec Tab Vol art ch fig no nr pp pág vol стр";

/// Words that have a capital only at the start of a sentence.
const OPENERS: &str = "\
    A After Also Although An And As At Because Before But By For From He Her Here His How However \
    I If In It Its Many Meanwhile Most My Now On One Our She Since So Some That The Their Then \
    There These They This Those To We What When Where While Who Why With Yet You \
    Aber Allerdings Als Am Auch Auf Aus Bei Bis Da Dabei Damit Dann Das Dem Den Denn Der Die Dies \
    Diese Dieser Doch Ein Eine Er Es Für Ich Im Mit Nach Nun Seit Sie Um Und Von Vor Was Wenn Wer \
    Wie Wir Zu Ce Cela Ces Cette Dans Elle Elles Et Il Ils Je Les Mais Nous Pour Un Une Vous \
    Ella Esta Este Pero Una Gli Questo Het Hij Он Она Они Это Мы Но";

/// Words that often start a clause.
const CONJUNCTIONS: &str = "\
    although and because but however if so then when which while \
    aber dann dass denn obwohl und weil wenn alors donc et lorsque mais parce puis quand \
    aunque cuando entonces pero porque y ma perché quando maar omdat если и когда но потому";

/// German words after which a number with a full stop is an ordinal.
const BEFORE_ORDINALS: &str = "\
    ab am beim bis das dem den der des die ihr ihrem ihren im sein seinem seinen seiner vom zum zur";

const GERMAN_MONTHS: &str = "\
    Januar Jänner Februar März April Mai Juni Juli August September Oktober November Dezember";

pub(super) fn is_never_last(word: &str) -> bool {
    has(NEVER_LAST, word)
}

pub(super) fn is_sometimes_last(word: &str) -> bool {
    has(SOMETIMES_LAST, word)
}

pub(super) fn precedes_numbers(word: &str) -> bool {
    has(BEFORE_NUMBERS, word)
}

pub(super) fn opens_sentences(word: &str) -> bool {
    has(OPENERS, word)
}

pub(super) fn opens_clauses(word: &str) -> bool {
    has(CONJUNCTIONS, word)
}

pub(super) fn surround_ordinal(before: &str, after: &str) -> bool {
    has(BEFORE_ORDINALS, &before.to_lowercase()) || has(GERMAN_MONTHS, after)
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}
