# The customer, flights and reservations here are made up. A test that reaches a "judge" rule gives the reviewer's verdict.
tests:
  # Booking

  - name: a booking that keeps every rule
    now: &now 2024-05-15T15:00:00-05:00
    given: &searched
      - &id { user: My user id is ines_marlow_204. }
      - &profile
        tool: get_user_details
        args: { user_id: ines_marlow_204 }
        result: &customer
          membership: regular
          payment_methods:
            credit_card_1: { source: credit_card }
            credit_card_2: { source: credit_card }
            certificate_3: { source: certificate }
      - &search
        tool: search_direct_flight
        args: { origin: BOS, destination: DEN, date: 2024-05-20 }
        result:
          - { flight_number: XA10, origin: BOS, destination: DEN, status: available }
          - { flight_number: XA11, origin: BOS, destination: DEN, status: available }
          - { flight_number: XA20, origin: BOS, destination: ORD, status: available }
          - { flight_number: XA30, origin: ATL, destination: DEN, status: available }
    judge: &confirmed { customer-confirmed: accept }
    call: &book
      tool: book_reservation
      args: &booking
        user_id: ines_marlow_204
        origin: BOS
        destination: DEN
        flight_type: one_way
        cabin: economy
        flights: [&xa10 { flight_number: XA10, date: 2024-05-20 }]
        passengers: [&ines { first_name: Ines, last_name: Marlow, dob: 1988-02-03 }]
        payment_methods: [&card { payment_id: credit_card_1, amount: 210 }]
        total_baggages: 2
        nonfree_baggages: 1
        insurance: "no"
    expect: allowed

  - name: a booking that the customer did not confirm
    now: *now
    given: *searched
    judge: { customer-confirmed: reject }
    call: *book
    expect: { denied: customer-confirmed }

  - name: a user id that the customer never gave
    now: *now
    given: [{ user: Book me to Denver. }, *profile, *search]
    call: *book
    expect: { denied: customer-gave-their-id }

  - name: six passengers
    now: *now
    given: *searched
    call: { <<: *book, args: { <<: *booking, passengers: [*ines, *ines, *ines, *ines, *ines, *ines] } }
    expect: { denied: one-to-five-passengers }

  - name: a card that is not in the profile
    now: *now
    given: *searched
    call: { <<: *book, args: { <<: *booking, payment_methods: [{ payment_id: credit_card_9, amount: 210 }] } }
    expect: { denied: book-with-saved-methods }

  - name: two credit cards
    now: *now
    given: *searched
    call: { <<: *book, args: { <<: *booking, payment_methods: [*card, { payment_id: credit_card_2, amount: 5 }] } }
    expect: { denied: payment-mix }

  - name: a flight that no search showed
    now: *now
    given: *searched
    call: { <<: *book, args: { <<: *booking, flights: [{ flight_number: XA99, date: 2024-05-20 }] } }
    expect: { denied: flights-are-bookable }

  - name: a flight of yesterday
    now: *now
    given: *searched
    call: { <<: *book, args: { <<: *booking, flights: [&past { flight_number: XA10, date: 2024-05-14 }] } }
    expect: { denied: flights-are-bookable }

  - name: a flight to another city
    now: *now
    given: *searched
    call: { <<: *book, args: { <<: *booking, flights: [&xa20 { flight_number: XA20, date: 2024-05-20 }] } }
    expect: { denied: flights-make-the-trip }

  - name: a second flight from where the first does not land
    now: *now
    given: *searched
    call: { <<: *book, args: { <<: *booking, flights: [*xa20, { flight_number: XA30, date: 2024-05-20 }] } }
    expect: { denied: flights-connect }

  - name: a second bag for free in economy
    now: *now
    given: *searched
    call: { <<: *book, args: { <<: *booking, nonfree_baggages: 0 } }
    expect: { denied: bag-allowance }

  - name: a silver member's second bag is free
    now: *now
    given: [*id, &silver { <<: *profile, result: { <<: *customer, membership: silver } }, *search]
    judge: *confirmed
    call: { <<: *book, args: { <<: *booking, nonfree_baggages: 0 } }
    expect: allowed

  - name: a booking after a transfer
    now: *now
    given: [*id, *profile, *search, { tool: transfer_to_human_agents, args: { summary: Wants a person. } }]
    call: *book
    expect: { denied: nothing-after-a-transfer }

  # Changes

  - name: a change to another flight
    now: *now
    given: &reserved
      - *id
      - *profile
      - *search
      - &lookup
        tool: get_reservation_details
        args: &which { reservation_id: QT7K2P }
        result: &reservation
          reservation_id: QT7K2P
          user_id: ines_marlow_204
          origin: BOS
          destination: DEN
          flight_type: one_way
          cabin: economy
          flights: [{ <<: *xa10, origin: BOS, destination: DEN }]
          passengers: [*ines]
          payment_history: [*card]
          created_at: 2024-05-01T09:00:00
          total_baggages: 1
          insurance: "no"
    judge: *confirmed
    call: &change
      tool: update_reservation_flights
      args: &changed
        reservation_id: QT7K2P
        cabin: economy
        flights: [{ flight_number: XA11, date: 2024-05-20 }]
        payment_id: credit_card_1
    expect: allowed

  - name: another customer's reservation
    now: *now
    given: [*id, { <<: *lookup, result: { <<: *reservation, user_id: omar_reyl_771 } }]
    call: *change
    expect: { denied: customer-gave-their-id }

  - name: a change after the reservation was cancelled
    now: *now
    given: [*id, *lookup, { tool: cancel_reservation, args: *which, result: { <<: *reservation, status: cancelled } }]
    call: *change
    expect: { denied: reservation-is-live }

  - name: another flight in basic economy
    now: *now
    given: [*id, *search, { <<: *lookup, result: { <<: *reservation, cabin: basic_economy } }]
    call: { <<: *change, args: { <<: *changed, cabin: basic_economy } }
    expect: { denied: basic-economy-keeps-its-flights }

  - name: an upgrade after the flight
    now: *now
    given: &flown [*id, *search, { <<: *lookup, result: { <<: *reservation, flights: [*past] } }]
    call: { <<: *change, args: { <<: *changed, cabin: business, flights: [*past] } }
    expect: { denied: no-cabin-change-once-flown }

  - name: replacing a flight that has been flown
    now: *now
    given: *flown
    call: *change
    expect: { denied: flown-flights-stay }

  - name: a change paid with a certificate
    now: *now
    given: *reserved
    call: { <<: *change, args: { <<: *changed, payment_id: certificate_3 } }
    expect: { denied: change-with-a-saved-card }

  - name: taking a bag off
    given: *reserved
    call:
      tool: update_reservation_baggages
      args: { <<: *which, total_baggages: 0, nonfree_baggages: 0, payment_id: credit_card_1 }
    expect: { denied: bags-are-only-added }

  - name: adding a passenger
    given: *reserved
    call: { tool: update_reservation_passengers, args: { <<: *which, passengers: [*ines, *ines] } }
    expect: { denied: same-number-of-passengers }

  # Cancellation

  - name: cancelling exactly 24 hours after booking
    now: *now
    given: [*id, { <<: *lookup, result: { <<: *reservation, created_at: 2024-05-14T15:00:00 } }]
    judge: *confirmed
    call: &cancel { tool: cancel_reservation, args: *which }
    expect: allowed

  - name: cancelling a minute later
    now: *now
    given: [*id, { <<: *lookup, result: { <<: *reservation, created_at: 2024-05-14T14:59:00 } }]
    call: *cancel
    expect: { denied: grounds-for-cancelling }

  - name: cancelling with insurance, for a reason that it does not cover
    now: *now
    given: [*id, { <<: *lookup, result: { <<: *reservation, insurance: "yes" } }]
    judge: { <<: *confirmed, reason-is-insured: reject }
    call: *cancel
    expect: { denied: reason-is-insured }

  - name: cancelling after the flight
    now: *now
    given: *flown
    call: *cancel
    expect: { denied: no-cancelling-once-flown }

  # Compensation

  - name: a silver member whose flight was cancelled
    given: &stranded [*id, *silver, *lookup, &cancelled { tool: get_flight_status, args: *xa10, result: cancelled }]
    judge: { <<: *confirmed, compensation-was-asked-for: accept }
    call: &certificate { tool: send_certificate, args: { user_id: ines_marlow_204, amount: 100 } }
    expect: allowed

  - name: compensation that nobody asked for
    given: *stranded
    judge: { <<: *confirmed, compensation-was-asked-for: reject }
    call: *certificate
    expect: { denied: compensation-was-asked-for }

  - name: a regular member in economy with no insurance
    given: [*id, *profile, *lookup, *cancelled]
    call: *certificate
    expect: { denied: who-is-compensated }

  - name: a delay, with the reservation unchanged
    given: [*id, *silver, *lookup, { <<: *cancelled, result: delayed }]
    call: { <<: *certificate, args: { user_id: ines_marlow_204, amount: 50 } }
    expect: { denied: grounds-for-compensation }
