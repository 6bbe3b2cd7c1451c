//! Records through ALSA.

mod library;

use std::ffi::{CStr, CString, c_int, c_ulong, c_void};
use std::{io, ptr};

use library::{ACCESS_RW_INTERLEAVED, Alsa, FORMAT_S16, Hint, Pcm, STREAM_CAPTURE};

use crate::MicrophoneInfo;

/// The rates and channels to try. ALSA's own resampler is crude, so the usual rate goes first.
const LAYOUTS: [(u32, u16); 6] =
    [(48_000, 1), (48_000, 2), (44_100, 1), (44_100, 2), (16_000, 1), (16_000, 2)];
/// The length of the device's buffer. Samples come a quarter of it at a time.
const BUFFER_MICROSECONDS: u32 = 320_000;
const FRAMES_PER_READ: usize = 960;
const SOUND_SERVERS: [&str; 3] = ["default", "pipewire", "pulse"];

unsafe extern "C" {
    fn free(pointer: *mut c_void);
}

pub(crate) struct Stream {
    alsa: &'static Alsa,
    pcm: Pcm,
    is_started: bool,
    pub rate: u32,
    pub channels: u16,
}

// SAFETY: a PCM handle may be used from any thread, and this is its only owner.
unsafe impl Send for Stream {}

/// The sound servers, and each card once. ALSA also lists every card's many views, and its filters.
pub(crate) fn list() -> io::Result<Vec<MicrophoneInfo>> {
    let (alsa, mut hints) = (Alsa::get()?, ptr::null_mut());
    // SAFETY: it writes one pointer. The card -1 stands for all.
    let fill = || unsafe { (alsa.snd_device_name_hint)(-1, c"pcm".as_ptr(), &mut hints) };
    alsa.check(alsa.quietly(fill))?;
    // SAFETY: the list ends with a null pointer, and is read no further.
    let all = (0..).map(|index| unsafe { *hints.add(index) }).take_while(|hint| !hint.is_null());
    let field = |hint: Hint, name: &CStr| {
        // SAFETY: the hint is of the list. The result is null, or a string that the caller must free.
        unsafe {
            let text =
                ptr::NonNull::new((alsa.snd_device_name_get_hint)(hint, name.as_ptr()))?.as_ptr();
            let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
            free(text.cast());
            Some(copy)
        }
    };
    let devices = Vec::from_iter(all.filter_map(|hint| {
        let id = field(hint, c"NAME")?;
        let records = field(hint, c"IOID").is_none_or(|direction| direction == "Input");
        let description = field(hint, c"DESC").unwrap_or_default();
        let description = description.lines().next().unwrap_or(&id).to_owned();
        let is_wanted = SOUND_SERVERS.contains(&&*id) || id.starts_with("sysdefault:");
        (records && is_wanted).then_some(MicrophoneInfo { id, description })
    }));
    // SAFETY: the list is ALSA's, and is not used again.
    unsafe { (alsa.snd_device_name_free_hint)(hints) };
    Ok(devices)
}

impl Stream {
    pub(crate) fn open(id: Option<&str>) -> io::Result<Self> {
        let (alsa, mut pcm) = (Alsa::get()?, ptr::null_mut());
        let name = CString::new(id.unwrap_or("default"))?;
        // SAFETY: the name is a C string, and it writes one pointer.
        let status = alsa
            .quietly(|| unsafe { (alsa.snd_pcm_open)(&mut pcm, name.as_ptr(), STREAM_CAPTURE, 0) });
        if io::Error::from_raw_os_error(-status).kind() == io::ErrorKind::NotFound {
            return Err(io::Error::other("there is no such device"));
        }
        alsa.check(status)?;
        let mut stream = Self { alsa, pcm, is_started: false, rate: 0, channels: 0 };
        let mut outcome = Ok(());
        for (rate, channels) in LAYOUTS {
            (stream.rate, stream.channels) = (rate, channels);
            let (access, count) = (ACCESS_RW_INTERLEAVED, channels.into());
            // SAFETY: the handle is open. The 1 allows resampling.
            outcome = alsa.check(alsa.quietly(|| unsafe {
                (alsa.snd_pcm_set_params)(
                    pcm,
                    FORMAT_S16,
                    access,
                    count,
                    rate,
                    1,
                    BUFFER_MICROSECONDS,
                )
            }));
            if outcome.is_ok() {
                break;
            }
        }
        outcome.map(|()| stream)
    }

    /// Waits for more samples, and says whether some were lost before them.
    pub(crate) fn next(&mut self) -> io::Result<(Vec<i16>, bool)> {
        let Self { alsa, pcm, .. } = *self;
        if !std::mem::replace(&mut self.is_started, true) {
            // A read that is shorter than the buffer would not start it. After a signal it is running,
            // and any other failure shows in the read.
            // SAFETY: the handle is open.
            unsafe { (alsa.snd_pcm_start)(pcm) };
        }
        let channels = usize::from(self.channels);
        let mut samples = vec![0; FRAMES_PER_READ * channels];
        // SAFETY: the buffer has room for that many frames.
        let frames = unsafe {
            (alsa.snd_pcm_readi)(pcm, samples.as_mut_ptr().cast(), FRAMES_PER_READ as c_ulong)
        };
        if let Ok(frames) = usize::try_from(frames) {
            samples.truncate(frames * channels);
            return Ok((samples, false));
        }
        // SAFETY: the handle is open. It goes on after an overrun, a suspension or a signal.
        alsa.check(unsafe { (alsa.snd_pcm_recover)(pcm, frames as c_int, 1) })?;
        self.is_started = false;
        let cause = io::Error::from_raw_os_error(-frames as c_int).kind();
        Ok((Vec::new(), cause != io::ErrorKind::Interrupted))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { (self.alsa.snd_pcm_close)(self.pcm) };
    }
}
