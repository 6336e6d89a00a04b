// A provider refuses every request that holds a bad image, so none is attached before it has been decoded in full.
import type { Sharp } from 'sharp';
import { messageOf } from '../../protocol/errors.ts';
import type { ImagePart, Part } from '../../protocol/messages.ts';
import { clip, formatBytes } from '../../protocol/text.ts';

const SIDE_PIXELS = 2000;
/** 4.5 MB once it is base64. */
const IMAGE_BYTES = (4.5 * 1024 * 1024 * 3) / 4;
const TIMEOUT_SECONDS = 30;

/** A line about the image, then the image; or a note that says why it cannot be shown. */
export async function attachImage(bytes: Buffer, label: string): Promise<Part[] | string> {
  const unshown = `${label} is an image (${formatBytes(bytes.length)}) that cannot be shown`;
  const sharp = (await import('sharp').catch((): undefined => undefined))?.default;
  if (!sharp) return `${unshown}: hames was installed without its optional package sharp.`;
  try {
    const image = sharp(bytes, { autoOrient: true }).timeout({ seconds: TIMEOUT_SECONDS });
    const { format, autoOrient, orientation = 1, pages = 1, space } = await image.metadata();
    const { width, height } = autoOrient;
    const about = `${label}: ${format.toUpperCase()} image, ${width}×${height}`;
    const plain = pages === 1 && orientation === 1 && (space === 'srgb' || space === 'b-w');
    if (plain && Math.max(width, height) <= SIDE_PIXELS && bytes.length <= IMAGE_BYTES) {
      await image.raw().toBuffer();
      return parts(`${about}.`, format, bytes);
    }
    image.resize(SIDE_PIXELS, SIDE_PIXELS, { fit: 'inside', withoutEnlargement: true });
    const jpeg = (quality: number): Sharp => image.clone().flatten({ background: 'white' }).jpeg({ quality });
    for (const encoder of [...(format === 'jpeg' ? [] : [image.clone().png()]), jpeg(85), jpeg(50)]) {
      const { data, info } = await encoder.toBuffer({ resolveWithObject: true });
      if (data.length > IMAGE_BYTES) continue;
      const shown = `shown at ${info.width}×${info.height}${pages > 1 ? `, the first of ${pages} frames` : ''}`;
      return parts(`${about}, ${shown}.`, info.format, data);
    }
    return `${unshown}: it stays too large when shrunk.`;
  } catch (error) {
    return `${unshown}: it is corrupt or too large to decode (${clip(messageOf(error).split('\n')[0] ?? '', 200)}).`;
  }
}

function parts(text: string, format: string, bytes: Buffer): Part[] {
  const mediaType = `image/${format}` as ImagePart['mediaType'];
  return [
    { type: 'text', text },
    { type: 'image', mediaType, data: bytes.toString('base64') },
  ];
}
