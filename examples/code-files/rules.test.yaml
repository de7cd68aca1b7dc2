tests:
  - name: a guessed figure
    given:
      - &question { user: How many Java files are there? }
    answer: About 20.
    expect: { denied: look-it-up }

  - name: a figure that was looked up
    given:
      - *question
      - { tool: get_file_num, args: { language: Java }, result: 10 }
    answer: There are 10.
    expect: allowed
