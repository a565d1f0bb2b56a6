// One file runs them all, so that they share a browser and the runs that they open.
import "./reports.js";
import "./timeline.js";
import "./gpu.js";
import "./truth.js";
import "./place.js";
import "./firefox.js";
import "./formats.js";
import "./inputs.js";
