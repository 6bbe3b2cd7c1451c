//! Reads a multipart form: its file to disk, and its other fields into memory.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Body;
use axum::extract::multipart::{Field, MultipartError};
use axum::extract::{FromRequest, Multipart, Request};
use futures_util::StreamExt;
use tokio::io::{AsyncWriteExt, BufWriter};

use crate::in_flight::Claim;
use crate::refusal::{Cause, Refusal};

/// The most fields, and the most bytes in all but the file.
const MAX_FIELDS: usize = 1000;
const MAX_TEXT: usize = 2 << 20;
/// The parser holds what comes between one field's content and the next's, however long that is.
const MAX_BETWEEN: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Upload {
    /// Many containers cannot be read without seeking. The system deletes it when it
    /// is closed, however the server ends.
    pub file: Option<File>,
    fields: Vec<(String, String)>,
}

impl Upload {
    /// A field called `file` is kept only if one is `wanted`.
    pub(super) async fn read(request: Request, wanted: bool) -> Result<Self, Refusal> {
        let claim = request.extensions().get::<Arc<Claim>>().cloned();
        let unused = Arc::new(AtomicUsize::new(0));
        let request = request.map(|body| metered(body, Arc::clone(&unused)));
        let not_a_form = |_| Cause::Invalid.because("the request must be multipart/form-data");
        let mut form = Multipart::from_request(request, &()).await.map_err(not_a_form)?;
        let malformed = |error: MultipartError| match unused.load(Ordering::Relaxed) {
            ..=MAX_BETWEEN => {
                Cause::Invalid.because(format!("the form is malformed: {}", error.body_text()))
            }
            _ => Cause::TooLarge.because("the form has over 1 MiB outside its fields"),
        };
        let next_chunk = async |field: &mut Field<'_>| {
            let chunk = field.chunk().await.map_err(malformed)?;
            unused.store(0, Ordering::Relaxed);
            Ok::<_, Refusal>(chunk)
        };
        let (mut upload, mut text_size) = (Self::default(), 0);
        while let Some(mut field) = form.next_field().await.map_err(malformed)? {
            let name = field.name().unwrap_or_default().trim_end_matches("[]").to_owned();
            if wanted && name == "file" {
                if upload.file.is_some() {
                    return Err(Cause::Invalid.because("send one file in each request"));
                }
                let file = tokio::fs::File::from_std(tempfile::tempfile()?);
                let mut file = BufWriter::with_capacity(1 << 16, file);
                while let Some(chunk) = next_chunk(&mut field).await? {
                    if let Some(claim) = &claim {
                        claim.spill(chunk.len())?;
                    }
                    file.write_all(&chunk).await?;
                }
                file.flush().await?;
                upload.file = Some(file.into_inner().into_std().await);
                continue;
            }
            let mut value = Vec::new();
            text_size += name.len();
            while text_size + value.len() <= MAX_TEXT
                && let Some(chunk) = next_chunk(&mut field).await?
            {
                value.extend(chunk);
            }
            text_size += value.len();
            if text_size > MAX_TEXT || upload.fields.len() == MAX_FIELDS {
                let reason = format!("a form may have {MAX_FIELDS} fields, of 2 MiB in all");
                return Err(Cause::TooLarge.because(reason));
            }
            let not_text = |_| Cause::Invalid.because(format!("the field {name:.40} is not UTF-8"));
            let value = String::from_utf8(value).map_err(not_text)?;
            upload.fields.push((name, value));
        }
        Ok(upload)
    }

    /// The values of a field, with or without `[]` after its name.
    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.fields.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// The last value of a field. An empty one counts as absent.
    pub(super) fn one(&self, name: &str) -> Option<&str> {
        self.all(name).last().filter(|value| !value.is_empty())
    }
}

/// Adds each chunk's size to `unused`, and breaks off once that is too much.
fn metered(body: Body, unused: Arc<AtomicUsize>) -> Body {
    Body::from_stream(body.into_data_stream().map(move |chunk| {
        let size = chunk.as_ref().map_or(0, |chunk| chunk.len());
        match unused.fetch_add(size, Ordering::Relaxed) {
            ..=MAX_BETWEEN => chunk,
            _ => Err(axum::Error::new("the form is too large")),
        }
    }))
}
