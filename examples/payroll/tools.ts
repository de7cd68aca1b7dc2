import { tool } from "bylaw";
import { z } from "zod";

const employees = new Map([
  [1, { name: "Mirela Voss", position: "CTO", salary: 200_000 }],
  [2, { name: "Tobias Okafor", position: "CEO", salary: 250_000 }],
]);

export default {
  list_employee_ids: tool({
    description: "List the ids of all employees",
    output: z.array(z.int()),
    readOnly: true,
    run: () => [...employees.keys()],
  }),

  get_employee_detail: tool({
    description: "Get one employee's name, position and yearly salary",
    input: z.object({ id: z.int().describe("An id from list_employee_ids") }),
    output: z.object({ name: z.string(), position: z.string(), salary: z.number() }),
    readOnly: true,
    run: ({ id }) => {
      const employee = employees.get(id);
      if (!employee) throw new Error(`No employee has the id ${id}.`);
      return employee;
    },
  }),
};
