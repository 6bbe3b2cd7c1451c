//! Runs one of FFmpeg's programs, confined to one input.

use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use super::source::{Source, Stdin};
use crate::ErrorKind;

/// The demuxers that open nothing but their input. Playlists, `concat` and image sequences are not
/// among them, and MP4's references to other files are off by default.
const DEMUXERS: &str = "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dtshd,dv,eac3,flac,flv,iff,\
    ircam,loas,matroska,mlp,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,qcp,rm,shn,tak,\
    truehd,tta,voc,w64,wav,wtv,wv,xwma";
/// The bytes of a message that are kept.
const MAX_LINE: u64 = 300;

/// Dropping it ends the program.
pub(super) struct Process {
    child: Child,
    log: Arc<Mutex<Log>>,
    logger: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Log {
    last: String,
    is_new: bool,
}

/// `program` with `source` as its input, and only errors in its log.
pub(super) fn command(program: &str, source: &Source) -> Command {
    let (mut command, (protocol, address)) = (Command::new(program), source.address());
    command.args(["-v", "error", "-protocol_whitelist", protocol, "-format_whitelist", DEMUXERS]);
    // That variable would have it write a file.
    command.arg("-i").arg(address).env_remove("FFREPORT").env("AV_LOG_FORCE_NOCOLOR", "1");
    // Ctrl-C is for this process, which may want to finish its output first.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NO_WINDOW);
    }
    command
}

impl Process {
    pub(super) fn start(
        mut command: Command,
        stdin: Stdin,
    ) -> Result<(Self, ChildStdout), ErrorKind> {
        let (stdio, feed) = match stdin {
            Stdin::File(file) => (file.into(), None),
            Stdin::Fed(feed) => (Stdio::piped(), Some(feed)),
        };
        let spawned = command.stdin(stdio).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let child = spawned.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ErrorKind::NoFfmpeg("its format".into()),
            _ => ErrorKind::Ffmpeg(error.to_string()),
        })?;
        let mut process = Self { child, log: Arc::default(), logger: None };
        let Child { stdin, stdout, stderr, .. } = &mut process.child;
        let (output, errors) = stdout.take().zip(stderr.take()).expect("both are piped");
        let spawn = |work: Box<dyn FnOnce() + Send>| {
            thread::Builder::new().name("latimer-ffmpeg".into()).spawn(work).map_err(ErrorKind::Io)
        };
        if let Some((mut feed, mut stdin)) = feed.zip(stdin.take()) {
            // It ends when the program or the input does.
            spawn(Box::new(move || _ = io::copy(&mut feed, &mut stdin)))?;
        }
        let log = Arc::clone(&process.log);
        process.logger = Some(spawn(Box::new(move || follow(errors, &log)))?);
        Ok((process, output))
    }

    /// Whether it has logged an error since the last call.
    pub(super) fn take_complaint(&self) -> bool {
        std::mem::take(&mut self.log.lock().unwrap_or_else(PoisonError::into_inner).is_new)
    }

    /// Waits for its end. A failure has its last message.
    pub(super) fn finish(&mut self) -> Result<(), ErrorKind> {
        let status = self.child.wait().map_err(ErrorKind::Io)?;
        self.logger.take().map(JoinHandle::join);
        match &*self.log.lock().unwrap_or_else(PoisonError::into_inner).last {
            _ if status.success() => Ok(()),
            "" => Err(ErrorKind::Ffmpeg(status.to_string())),
            message => Err(ErrorKind::Ffmpeg(message.into())),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn follow(errors: impl Read, log: &Mutex<Log>) {
    let (mut errors, mut line) = (BufReader::new(errors), Vec::new());
    while errors.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|len| len > 0) {
        let text = String::from_utf8_lossy(&line).replace(char::is_control, "");
        // What comes first names an address in memory, or the input as FFmpeg was given it.
        let text = text.rsplit("] ").next().and_then(|text| text.rsplit(": ").next());
        let last = text.unwrap_or_default().trim().into();
        *log.lock().unwrap_or_else(PoisonError::into_inner) = Log { last, is_new: true };
        line.clear();
    }
}
