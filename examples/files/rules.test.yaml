tests:
  - name: writing a file that was not read
    call: &write { tool: write_file, args: { path: garden.md, content: Sow beans. } }
    expect: { denied: read-before-write }

  - name: writing a file that was just read
    given:
      - &read { tool: read_text_file, args: { path: garden.md }, result: { content: Sow peas. } }
    call: *write
    expect: allowed

  - name: writing a file that was read before the user's last message
    given:
      - *read
      - user: Now make it beans.
    call: *write
    expect: { denied: read-before-write }

  - name: reading only the top of a file
    call: { tool: read_text_file, args: { path: garden.md, head: 1 } }
    expect: { denied: read-it-all }

  - name: moving a file
    call: { tool: move_file, args: { source: garden.md, destination: old.md } }
    expect: { held: ask-before-moving }
