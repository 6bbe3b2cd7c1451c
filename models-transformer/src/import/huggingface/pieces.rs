//! How each family numbers its tokens, for directories that have no `tokenizer.json` to say so.

use std::collections::HashSet;
use std::path::PathBuf;

use latimer_engine_core::{Error, Result};

use super::vocabulary::Tokenizer;
use crate::text::{languages, sentencepiece};
use crate::vocabulary::TokenList;

/// Lists a family's tokens from its older files.
pub(super) type Fallback = fn(&Tokenizer<'_>) -> Result<TokenList>;

/// mBART-25 has the first 25.
const MBART_LANGUAGES: &str = "\
    ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT \
    lv_LV my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL \
    hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN \
    th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI";

/// BART and Marian list every token.
pub(super) fn listed(tokenizer: &Tokenizer<'_>) -> Result<TokenList> {
    TokenList::from_map(&require(tokenizer, "vocab.json")?, tokenizer.limit)
}

/// M2M-100 lists all but its languages. NLLB has no list, and is numbered as mBART is.
pub(super) fn m2m_100(tokenizer: &Tokenizer<'_>) -> Result<TokenList> {
    if !tokenizer.directory.join("vocab.json").exists() {
        return fairseq(tokenizer, tokenizer.additional());
    }
    let set = tokenizer.settings.get_or("language_codes", String::new())?;
    let mut list = listed(tokenizer)?;
    append_new(&mut list, languages::m2m_100_tokens(Some(&set)));
    Ok(list)
}

pub(super) fn mbart(tokenizer: &Tokenizer<'_>) -> Result<TokenList> {
    let class = tokenizer.settings.get_or("tokenizer_class", String::new())?;
    let count = if class.starts_with("MBart50") { usize::MAX } else { 25 };
    fairseq(tokenizer, MBART_LANGUAGES.split(' ').take(count).map(String::from).collect())
}

/// Pegasus has its masks, and some spare ids, after the first two pieces.
pub(super) fn pegasus(tokenizer: &Tokenizer<'_>) -> Result<TokenList> {
    let mut list = pieces(tokenizer, "spiece.model")?;
    let inserted = tokenizer.settings.get_or("offset", 103)?.min(tokenizer.limit);
    let masks = ["<mask_1>", "<mask_2>"].map(String::from).into_iter();
    let reserved = masks.chain((2..).map(|index| format!("<unk_{index}>"))).take(inserted);
    let at = list.tokens.len().min(2);
    list.tokens.splice(at..at, reserved);
    Ok(list)
}

/// T5's sentinels count down to the last id.
pub(super) fn t5(tokenizer: &Tokenizer<'_>) -> Result<TokenList> {
    let mut list = pieces(tokenizer, "spiece.model")?;
    let sentinels = tokenizer.settings.get_or("extra_ids", 100)?.min(tokenizer.limit);
    append_new(&mut list, (0..sentinels).rev().map(|index| format!("<extra_id_{index}>")));
    Ok(list)
}

/// Fairseq has four special tokens in place of SentencePiece's three, and languages at the end.
fn fairseq(tokenizer: &Tokenizer<'_>, languages: Vec<String>) -> Result<TokenList> {
    let mut list = pieces(tokenizer, "sentencepiece.bpe.model")?;
    let specials = ["<s>", "<pad>", "</s>", "<unk>"].map(String::from);
    list.tokens.splice(..list.tokens.len().min(3), specials);
    append_new(&mut list, languages.into_iter().chain(["<mask>".into()]));
    Ok(list)
}

fn pieces(tokenizer: &Tokenizer<'_>, name: &str) -> Result<TokenList> {
    let path = require(tokenizer, name)?;
    Ok(TokenList { tokens: sentencepiece::pieces(&path)?, path })
}

fn require(tokenizer: &Tokenizer<'_>, name: &str) -> Result<PathBuf> {
    let path = tokenizer.directory.join(name);
    let missing = format!("the model has no vocabulary: it needs tokenizer.json or {name}");
    path.exists().then_some(path).ok_or_else(|| Error::model(tokenizer.directory, missing))
}

fn append_new(list: &mut TokenList, tokens: impl Iterator<Item = String>) {
    let mut known: HashSet<String> = list.tokens.iter().cloned().collect();
    list.tokens.extend(tokens.filter(|token| known.insert(token.clone())));
}
