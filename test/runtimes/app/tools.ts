export { tools as default } from "./shop.js";
