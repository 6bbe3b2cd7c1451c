//! The cache has `huggingface_hub`'s layout, and nothing in it is downloaded twice.

use std::{fs, thread};

use super::mock_hub::*;
use crate::digest;
use crate::names::Name;

#[test]
fn a_download_has_pythons_layout() {
    let mock = MockHub::with_files(&MINIMAL);
    let snapshot = mock.fetch().unwrap();
    assert_eq!(snapshot, mock.cached("snapshots").join(COMMIT));
    assert_eq!(read(mock.cached("refs/main")), COMMIT);
    for name in MINIMAL {
        assert_eq!(read(snapshot.join(name)), content(name));
        #[cfg(unix)]
        assert_eq!(
            fs::read_link(snapshot.join(name)).unwrap().to_str().unwrap(),
            format!("../../blobs/{}", mock.blob(name).file_name().unwrap().display())
        );
    }
}

#[test]
fn a_cache_that_another_program_filled_needs_no_request() {
    let mut mock = MockHub::with_files(&MINIMAL);
    let snapshot =
        mock.fill(OLDER, &["config.json", "model.bin", "tokenizer.json", "vocabulary.txt"]);
    for offline in [false, true] {
        mock.settings.offline = offline;
        assert_eq!(mock.fetch().unwrap(), snapshot);
    }
    assert!(mock.hub.take_requests().is_empty());
}

#[test]
fn a_blob_from_an_earlier_commit_is_reused_with_or_without_links() {
    for symlinks in [true, false] {
        let mut mock = MockHub::with_files(&MINIMAL);
        mock.settings.symlinks = symlinks;
        let blob = mock.blob(WEIGHTS);
        write(&blob, content(WEIGHTS));
        assert_eq!(read(mock.fetch().unwrap().join(WEIGHTS)), content(WEIGHTS));
        assert!(blob.is_file() && mock.storage.take_requests().is_empty());
    }
}

#[test]
fn a_damaged_blob_is_replaced_and_another_programs_partial_file_is_left_alone() {
    let mock = MockHub::with_files(&MINIMAL);
    let (blob, foreign) = (mock.blob(WEIGHTS), mock.blob(WEIGHTS).with_extension("incomplete"));
    write(&blob, content(WEIGHTS).replace('1', "7"));
    write(&foreign, [0; 100]);
    assert_eq!(read(mock.fetch().unwrap().join(WEIGHTS)), content(WEIGHTS));
    assert_eq!(fs::read(foreign).unwrap(), [0; 100]);
    assert_eq!(mock.storage.take_requests().len(), 1);
}

#[test]
fn hashes_are_those_of_git_hash_object_and_sha256sum() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for hash in [
        "ce013625030ba8dba906f756967f9e9ca394464a",
        "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03",
    ] {
        for (text, is_right) in [("hello\n", true), ("jello\n", false)] {
            write(&file, text);
            let matches = digest::matches(file.path(), 6, &Name::new(hash).unwrap());
            assert_eq!(matches.unwrap(), is_right);
        }
    }
}

#[test]
fn without_links_each_file_is_stored_once_in_the_snapshot() {
    let mut mock = MockHub::with_files(&MINIMAL);
    mock.settings.symlinks = false;
    let weights = mock.fetch().unwrap().join(WEIGHTS);
    assert!(!weights.is_symlink());
    assert_eq!(read(weights), content(WEIGHTS));
    assert_eq!(list(&mock.cached("blobs")), [""; 0]);
}

#[test]
fn concurrent_fetches_share_one_download() {
    for symlinks in [true, false] {
        let mut mock = MockHub::with_files(&MINIMAL);
        mock.settings.symlinks = symlinks;
        thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| {
                    assert_eq!(read(mock.fetch().unwrap().join(WEIGHTS)), content(WEIGHTS))
                });
            }
        });
        assert_eq!(mock.storage.take_requests().len(), 1);
    }
}

#[test]
fn the_commit_is_recorded_while_another_program_reads_the_old_one() {
    let mock = MockHub::with_files(&MINIMAL);
    fs::create_dir_all(mock.cached("refs")).unwrap();
    fs::write(mock.cached("refs/main"), "older".repeat(10)).unwrap();
    let mut options = fs::File::options();
    // As Python opens a file: others may read it and write it, but not delete it.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 3);
    let _reader = options.read(true).open(mock.cached("refs/main")).unwrap();
    mock.fetch().unwrap();
    assert_eq!(read(mock.cached("refs/main")), COMMIT);
    assert!(!list(&mock.cached("blobs")).iter().any(|name| name.ends_with(".incomplete")));
}

#[test]
fn a_revision_has_its_own_ref_unless_it_is_a_commit() {
    let mock = MockHub::with_files(&MINIMAL);
    for (revision, commit) in [("v1", OLDER), ("refs/pr/1", OLDER), (COMMIT, COMMIT)] {
        let fetch = || mock.fetch_named(&format!("{REPO}@{revision}")).unwrap();
        assert!(fetch().ends_with(commit) && mock.was_asked());
        assert!(fetch().ends_with(commit) && !mock.was_asked());
    }
    assert_eq!(list(&mock.cached("refs")), ["refs", "v1"]);
    assert_eq!(read(mock.cached("refs/refs/pr/1")), OLDER);
    let message = mock.fetch_named("owner/model@v2").unwrap_err().to_string();
    assert!(message.contains("revision"), "{message}");
}

#[test]
fn a_name_without_an_owner_follows_the_hubs_redirect_and_is_cached_as_it_is_spelt() {
    let mock = MockHub::with_files(&MINIMAL);
    let snapshot = mock.fetch_named("model").unwrap();
    assert_eq!(snapshot, mock.settings.cache.join("models--model/snapshots").join(COMMIT));
    assert_eq!(read(snapshot.join(WEIGHTS)), content(WEIGHTS));
}
