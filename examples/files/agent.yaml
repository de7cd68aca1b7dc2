# yaml-language-server: $schema=../../agent.schema.json
name: files
model: openai:gpt-5.5
instructions: You keep a folder of notes tidy. Paths are relative to that folder, and "." is the folder itself.

tools:
  - mcp:
      command: node
      args: [../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js, notes]
    # Naming the tools keeps out any new way of writing that a later version of the server adds.
    only: [list_directory, read_text_file, write_file, edit_file, move_file]
    readOnly: [list_directory, read_text_file]
  - module: ./tools.ts

rules:
  - id: read-before-write
    on: [write_file, edit_file]
    scope: run
    require: 'called("read_text_file", {"path": args.path})'
    message: Read the file first, spelling its path the same way. To make a new file, use create_file.

  - id: read-it-all
    on: read_text_file
    require: "!has(args.head) && !has(args.tail)"
    message: Read the whole file, without head or tail.

  - id: ask-before-moving
    on: move_file
    approve: true
