//! All that goes to standard error: notes, warnings, errors and progress bars.

use std::ffi::OsString;
use std::fmt::{self, Debug, Display};
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};

use chrono::{Local, SecondsFormat};
use clap::Parser;
use clap::error::ErrorKind;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

/// The status for a command line that makes no sense.
const USAGE: u8 = 2;

/// A mistake on the command line that only the command can see.
#[derive(Debug)]
pub(crate) struct UsageError(pub String);

impl Display for UsageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The bars on show. They are drawn only on a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

static DEBUG: AtomicBool = AtomicBool::new(false);
static QUIET: AtomicBool = AtomicBool::new(false);
static HAS_TIMES: AtomicBool = AtomicBool::new(false);

type Listener = Box<dyn Fn(String) + Send + Sync>;
static LISTENER: OnceLock<Listener> = OnceLock::new();

/// Gives `listener` every line of the log down to `info`, from any thread, whatever is shown.
pub(crate) fn copy_log_to(listener: impl Fn(String) + Send + Sync + 'static) {
    LISTENER.get_or_init(|| Box::new(listener));
}

/// Has the effect of `LATIMER_LOG=debug`.
pub(crate) fn log_everything() {
    DEBUG.store(true, Ordering::Relaxed);
}

/// From now on, each line of the log starts with its time.
pub(crate) fn log_times() {
    HAS_TIMES.store(true, Ordering::Relaxed);
}

/// From now on, only warnings and errors are shown.
pub(crate) fn be_quiet() {
    QUIET.store(true, Ordering::Relaxed);
    BARS.set_draw_target(ProgressDrawTarget::hidden());
}

/// Parses `command_line` and runs `command`. Whatever fails is reported in one line.
pub(crate) fn run<A: Parser>(
    command_line: impl Iterator<Item = OsString>,
    command: impl FnOnce(A) -> anyhow::Result<ExitCode>,
) -> ExitCode {
    latimer::prepare_process();
    let level = std::env::var("LATIMER_LOG").ok().and_then(|level| level.parse().ok());
    let level = level.unwrap_or(LevelFilter::WARN);
    let is_wanted = move |event: &Metadata<'_>, _: &Context<'_, _>| {
        let own = match event.target() {
            latimer::NOTES if !QUIET.load(Ordering::Relaxed) => Level::WARN,
            // They are logged only if a flag asks for them.
            latimer_server::TRANSCRIPTS => Level::WARN,
            _ => *event.level(),
        };
        own <= level || (own <= Level::DEBUG && DEBUG.load(Ordering::Relaxed))
    };
    let is_copied = |event: &Metadata<'_>, _: &Context<'_, _>| {
        *event.level() <= Level::INFO && LISTENER.get().is_some()
    };
    let copy = Log(|line| LISTENER.get().map_or((), |listener| listener(line)));
    tracing_subscriber::registry()
        .with(Log(log).with_filter(dynamic_filter_fn(is_wanted)))
        .with(copy.with_filter(dynamic_filter_fn(is_copied)))
        .init();
    let arguments = match A::try_parse_from(command_line) {
        Ok(arguments) => arguments,
        Err(help)
            if !help.use_stderr()
                || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            help.exit()
        }
        Err(mistake) => {
            let report = mistake.to_string();
            let lines = report
                .lines()
                .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
            line(lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "));
            return ExitCode::from(USAGE);
        }
    };
    command(arguments).unwrap_or_else(|failure| {
        // A reader such as `head` that has had enough needs no telling.
        if !is_broken_pipe(&failure) {
            error(&failure);
        }
        match failure.downcast_ref::<latimer::Error>().map(latimer::Error::kind) {
            Some(latimer::ErrorKind::InvalidOption) => ExitCode::from(USAGE),
            _ if failure.is::<UsageError>() => ExitCode::from(USAGE),
            _ => ExitCode::FAILURE,
        }
    })
}

pub(crate) fn is_broken_pipe(failure: &anyhow::Error) -> bool {
    failure
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// `text` with its control characters, as a file's name may hold, spelt out.
pub(crate) fn spelt(text: &str) -> String {
    let spell =
        |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

fn log(text: String) {
    match HAS_TIMES.load(Ordering::Relaxed) {
        true => line(format_args!(
            "{} {text}",
            Local::now().to_rfc3339_opts(SecondsFormat::Millis, true)
        )),
        false => line(text),
    }
}

fn line(message: impl Display) {
    let line = spelt(&message.to_string());
    // With standard error gone, there is nowhere to say so.
    let _ = without_bars(|| writeln!(io::stderr(), "{line}"));
}

/// Writes one line, unless the command is quiet.
pub(crate) fn note(message: impl Display) {
    if !QUIET.load(Ordering::Relaxed) {
        line(message);
    }
}

pub(crate) fn table(table: impl Display) {
    table.to_string().lines().for_each(line);
}

pub(crate) fn warn(message: impl Display) {
    line(format_args!("warning: {message}"));
}

pub(crate) fn error(failure: &anyhow::Error) {
    line(format_args!("error: {failure:#}"));
}

pub(crate) fn shows_bars() -> bool {
    !BARS.is_hidden()
}

/// Calls `write` with the bars out of the way.
pub(crate) fn without_bars<T>(write: impl FnOnce() -> T) -> T {
    BARS.suspend(write)
}

/// A bar from zero to `length`, which goes away when it is dropped.
pub(crate) fn bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("templates are constants");
    BARS.add(ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear))
}

/// Passes what the library reports through `tracing` to a function, a line at a time.
struct Log<F: Fn(String)>(F);

impl<S: Subscriber, F: Fn(String) + 'static> Layer<S> for Log<F> {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = match *event.metadata().level() {
            _ if [latimer::NOTES, latimer_server::TRANSCRIPTS]
                .contains(&event.metadata().target()) =>
            {
                "note:".to_owned()
            }
            Level::WARN => "warning:".to_owned(),
            level => format!("{}:", level.as_str().to_lowercase()),
        };
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => line += &format!(" {value:?}"),
            name => line += &format!(" {name}={value:?}"),
        });
        self.0(line);
    }
}
