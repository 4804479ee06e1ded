/** The stretch of time that a page looks back over. */

import { choice } from "../lib/place.js";
import { segments } from "./controls.js";

const HOURS = { day: 24, week: 168, month: 720, quarter: 2160 };

export const period = () => choice("period", HOURS);
export const hours = () => HOURS[period()];
export const periodPicker = () =>
  segments("Period", "period", { day: "24 hours", week: "7 days", month: "30 days", quarter: "90 days" });
