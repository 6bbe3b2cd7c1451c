//! Records through WASAPI or Core Audio.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use cpal::{Device, ErrorKind, FromSample, SampleFormat, SizedSample, StreamConfig};

use crate::MicrophoneInfo;

/// The callbacks that may wait to be read, of about 10 ms each.
const QUEUED: usize = 1000;
/// A device that gives nothing for so long has gone.
const PATIENCE: Duration = Duration::from_secs(10);

type Chunk = Result<Vec<i16>, cpal::Error>;

pub(crate) struct Stream {
    stream: cpal::Stream,
    chunks: Receiver<Chunk>,
    has_lost: Arc<AtomicBool>,
    is_started: bool,
    pub rate: u32,
    pub channels: u16,
}

pub(crate) fn list() -> io::Result<Vec<MicrophoneInfo>> {
    let devices = cpal::default_host().input_devices().map_err(io::Error::other)?;
    let info = |device: Device| {
        let description = device.description().ok()?.name().to_owned();
        Some(MicrophoneInfo { id: device.id().ok()?.to_string(), description })
    };
    Ok(devices.filter_map(info).collect())
}

impl Stream {
    pub(crate) fn open(id: Option<&str>) -> io::Result<Self> {
        let host = cpal::default_host();
        let device = match id {
            Some(id) => id.parse().ok().and_then(|id| host.device_by_id(&id)),
            None => host.default_input_device(),
        };
        let device = device.ok_or_else(|| io::Error::other("there is no such device"))?;
        let supported = device.default_input_config().map_err(io::Error::other)?;
        let build = match supported.sample_format() {
            SampleFormat::I16 => build::<i16>,
            SampleFormat::I24 => build::<cpal::I24>,
            SampleFormat::I32 => build::<i32>,
            SampleFormat::U8 => build::<u8>,
            _ => build::<f32>,
        };
        let (rate, channels) = (supported.sample_rate(), supported.channels());
        let ((sender, chunks), has_lost) = (sync_channel(QUEUED), Arc::default());
        let stream =
            build(&device, supported.into(), sender, &has_lost).map_err(io::Error::other)?;
        Ok(Self { stream, chunks, has_lost, is_started: false, rate, channels })
    }

    /// Waits for more samples, and says whether some were lost before them.
    pub(crate) fn next(&mut self) -> io::Result<(Vec<i16>, bool)> {
        if !std::mem::replace(&mut self.is_started, true) {
            self.stream.play().map_err(io::Error::other)?;
        }
        let chunk = self.chunks.recv_timeout(PATIENCE);
        let chunk = chunk.map_err(|_| io::Error::other("the device has stopped recording"))?;
        Ok((chunk.map_err(io::Error::other)?, self.has_lost.swap(false, Ordering::Relaxed)))
    }
}

fn build<T: SizedSample>(
    device: &Device,
    config: StreamConfig,
    chunks: SyncSender<Chunk>,
    has_lost: &Arc<AtomicBool>,
) -> Result<cpal::Stream, cpal::Error>
where
    i16: FromSample<T>,
{
    let (errors, has_lost) = (chunks.clone(), Arc::clone(has_lost));
    let take = move |samples: &[T], _: &_| {
        let samples = samples.iter().map(|sample| sample.to_sample()).collect();
        has_lost.fetch_or(chunks.try_send(Ok(samples)).is_err(), Ordering::Relaxed);
    };
    // The stream goes on after these. WASAPI often reports a gap before its first packet.
    let report = move |error: cpal::Error| match error.kind() {
        ErrorKind::Xrun | ErrorKind::DeviceChanged | ErrorKind::RealtimeDenied => {}
        _ => _ = errors.try_send(Err(error)),
    };
    device.build_input_stream(config, take, report, None)
}
