/* The package's warnings. They go to standard error, unless the program registers a logger. */
import type { Failure } from './types';

export interface Logger {
  warn(message: string): void;
}

const STANDARD_ERROR: Logger = { warn: (message) => process.stderr.write(`hotmesh: ${message}\n`) };
const LONGEST_LINE = 2000;

let logger = STANDARD_ERROR;

/** Sends the process's warnings to this logger. `null` restores standard error. */
export function registerLogger(given: Logger | null): void {
  if (given !== null && typeof given?.warn !== 'function') {
    throw new TypeError('a logger must be an object with a warn method, or null');
  }
  logger = given ?? STANDARD_ERROR;
}

/** Control characters are escaped, so that an error's text cannot look like another line. */
export function warn(message: string): void {
  const line = message.slice(0, LONGEST_LINE).replace(/\p{Cc}/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
  try {
    logger.warn(line);
  } catch {
    STANDARD_ERROR.warn(line);
  }
}

/** `subject` is what failed, such as `activity "charge"`. */
export function warnOfFailure(subject: string, jobId: string, attempt: number,
  { type, message, stack }: Failure): void {
  const place = stack?.match(/^ +(at .*)/m)?.[1];
  warn(`${subject} of job "${jobId}" failed on attempt ${attempt}: `
    + `${type ? `${type}: ` : ''}${message}${place ? `, ${place}` : ''}`);
}
