// Runs on the browser's audio thread. It keeps every `step`th sample, and posts them in 16 bits.

/** About a twentieth of a second. */
const CHUNK = 1024;

class Sampler extends AudioWorkletProcessor {
  /** @type {number[]} */
  samples = [];
  seen = 0;

  /** @param {{ processorOptions: { step: number } }} options */
  constructor({ processorOptions }) {
    super();
    this.step = processorOptions.step;
    this.port.onmessage = () => this.post(true);
  }

  /** @param {Float32Array[][]} inputs */
  process([[channel = []]]) {
    for (const sample of channel) {
      if (this.seen++ % this.step === 0) this.samples.push(32767 * Math.max(-1, Math.min(1, sample)));
    }
    if (this.samples.length >= CHUNK) this.post(false);
    return true;
  }

  /** @param {boolean} isLast */
  post(isLast) {
    this.port.postMessage({ samples: Int16Array.from(this.samples.splice(0)), isLast });
  }
}

registerProcessor("sampler", Sampler);
