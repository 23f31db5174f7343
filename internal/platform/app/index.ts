// What declaring an application needs. It is light, as every command loads its application first.
export { duration, integer, invalid, localUrl, onOrOff, type Settings, type ValuesOf } from '../config/settings.ts';
export { type App, type Application, defineApp } from './application.ts';
