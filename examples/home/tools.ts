import { tool } from "bylaw";
import { z } from "zod";

/** A stand-in for the home's hub. */
const house = { air_conditioner: "off", heater: "off", light: "off", fan: "off" };

/** A run can set the living room's temperature with its context: `{ "living_room": 24 }`. */
const weather = z.object({ living_room: z.number().default(26) });

export default {
  get_home_temperature: tool({
    description: "Read the temperature of every room, in °C",
    output: z.object({ living_room: z.number(), bed_room: z.number(), dining_room: z.number() }),
    readOnly: true,
    run: (_args, { context }) => ({ ...weather.parse(context ?? {}), bed_room: 24, dining_room: 23 }),
  }),

  control_appliance: tool({
    description: "Switch an appliance on or off",
    input: z.object({
      appliance: z.enum(["air_conditioner", "heater", "light", "fan"]),
      status: z.enum(["on", "off"]),
    }),
    idempotent: true,
    run: ({ appliance, status }) => {
      house[appliance] = status;
    },
  }),
};
