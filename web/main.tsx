import "./ui/base.css";
import "./ui/parts.css";
import "./app.css";
import { render } from "preact";
import { App } from "./app.tsx";
import { restoreTheme } from "./theme.ts";

restoreTheme();
render(<App />, document.body);
