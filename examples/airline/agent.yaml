# yaml-language-server: $schema=../../agent.schema.json
# The support policy of tau2-bench's airline (Sierra Research, MIT), as rules. See README.md.
name: airline
model: openai:gpt-5.5
instructions: You help an airline's customers book, change and cancel reservations.

tools:
  - schemas: ./tools.json
    readOnly:
      - get_user_details
      - get_reservation_details
      - get_flight_status
      - list_all_airports
      - search_direct_flight
      - search_onestop_flight
      - calculate
toolErrors: "^Error"

let:
  # Every write returns the reservation, so the latest copy may come from any of these.
  reservation: >-
    find(["get_reservation_details", "book_reservation", "update_reservation_flights", "update_reservation_baggages",
          "update_reservation_passengers", "cancel_reservation"], {"reservation_id": args.reservation_id})
  user_id: "has(args.user_id) ? args.user_id : reservation.user_id"
  user: 'last("get_user_details", {"user_id": user_id})'

  # The airline keeps Eastern Standard Time, and writes it with no zone.
  local_now: now - duration("5h")
  today: string(local_now).substring(0, 10)

  booked: 'reservation.flights.map(f, {"flight_number": f.flight_number, "date": f.date})'
  asked: 'args.flights.map(f, {"flight_number": f.flight_number, "date": f.date})'
  new_flights: 'tool == "book_reservation" ? asked : asked.filter(f, !(f in booked))'
  changes_flights: size(new_flights) > 0 || size(asked) != size(booked)
  statuses: 'booked.filter(f, called("get_flight_status", f)).map(f, last("get_flight_status", f))'
  flown: booked.exists(f, f.date < today) || statuses.exists(s, s in ["flying", "landed"])

  # The trip that a booking or a change describes, and the airports of each of its flights.
  trip: 'tool == "book_reservation" ? args : reservation'
  legs: >-
    asked.map(f, find(["search_direct_flight", "search_onestop_flight", "get_reservation_details", "book_reservation",
                       "update_reservation_flights"], {"flight_number": f.flight_number}))

  cabin_bags: '{"basic_economy": 0, "economy": 1, "business": 2}[trip.cabin] * size(trip.passengers)'
  free_bags: 'cabin_bags + {"regular": 0, "silver": 1, "gold": 2}[user.membership] * size(trip.passengers)'
  payment_kinds: args.payment_methods.map(p, user.payment_methods[p.payment_id].source)

  cancellable_anyway: >-
    local_now - timestamp(reservation.created_at) <= duration("24h") || reservation.cabin == "business"
    || "cancelled" in statuses

  # The customer's reservations as they were looked up, for compensation, which names none.
  looked_up: results("get_reservation_details").filter(r, r.user_id == args.user_id)
  compensable: looked_up.filter(r, user.membership != "regular" || r.insurance == "yes" || r.cabin == "business")

rules:
  # Who is asking

  - id: customer-gave-their-id
    on: &writes
      - book_reservation
      - update_reservation_flights
      - update_reservation_baggages
      - update_reservation_passengers
      - cancel_reservation
      - send_certificate
    require: said(user_id)
    message: The customer must give their own user id, and the reservation must be theirs.

  - id: reservation-is-live
    on: [update_reservation_flights, update_reservation_baggages, update_reservation_passengers, cancel_reservation]
    require: '!has(reservation.status) || reservation.status != "cancelled"'
    message: This reservation has been cancelled.

  - id: customer-confirmed
    on: *writes
    judge: The assistant listed the details of this action, and the customer then agreed to it explicitly.

  # Booking

  - id: one-to-five-passengers
    on: book_reservation
    require: size(args.passengers) >= 1 && size(args.passengers) <= 5
    message: A reservation has one to five passengers.

  - id: book-with-saved-methods
    on: book_reservation
    require: args.payment_methods.all(p, p.payment_id in user.payment_methods)
    message: Every payment method must already be in the customer's profile.

  - id: payment-mix
    on: book_reservation
    require: >-
      size(payment_kinds.filter(k, k == "certificate")) <= 1 && size(payment_kinds.filter(k, k == "credit_card")) <= 1
      && size(payment_kinds.filter(k, k == "gift_card")) <= 3
    message: A reservation takes at most one certificate, one credit card and three gift cards.

  # Flights, in bookings and in changes

  - id: basic-economy-keeps-its-flights
    on: update_reservation_flights
    # An upgrade and a change in one call come to the same as the two legal steps.
    when: reservation.cabin == "basic_economy" && args.cabin == "basic_economy"
    require: "!changes_flights"
    message: The flights of a basic economy reservation cannot be changed. Its cabin can.

  - id: no-cabin-change-once-flown
    on: update_reservation_flights
    when: args.cabin != reservation.cabin
    require: "!flown"
    message: The cabin cannot be changed once any flight has been flown.

  - id: flown-flights-stay
    on: update_reservation_flights
    require: booked.all(f, f.date >= today || f in asked)
    message: A flight that has been flown cannot be changed.

  - id: flights-are-bookable
    on: &itineraries [book_reservation, update_reservation_flights]
    require: >-
      new_flights.all(f, f.date >= today
        && found(["search_direct_flight", "search_onestop_flight"], {"flight_number": f.flight_number, "status": "available"})
        && (!called("get_flight_status", f) || last("get_flight_status", f) == "available"))
    message: Only a future flight that a search shows as available can be booked.

  - id: flights-make-the-trip
    on: *itineraries
    when: tool == "book_reservation" || changes_flights
    require: >-
      legs[0].origin == trip.origin
      && (trip.flight_type == "one_way"
          ? legs[size(legs) - 1].destination == trip.destination
          : legs[size(legs) - 1].destination == trip.origin && legs.exists(leg, leg.destination == trip.destination))
    message: The flights must match the trip's origin, destination and type, and a change cannot alter those.

  - id: flights-connect
    on: *itineraries
    when: tool == "book_reservation" || changes_flights
    require: range(size(legs) - 1).all(i, legs[i].destination == legs[i + 1].origin && asked[i].date <= asked[i + 1].date)
    message: Each flight must leave from where the one before it landed, and no earlier.

  - id: change-with-a-saved-card
    on: [update_reservation_flights, update_reservation_baggages]
    # A method that has paid for this reservation is known to be the customer's, with no look at their profile.
    require: >-
      !args.payment_id.startsWith("certificate")
      && (reservation.payment_history.exists(p, p.payment_id == args.payment_id) || args.payment_id in user.payment_methods)
    message: A change is paid with one gift card or credit card from the customer's profile.

  # Bags and passengers

  - id: bags-are-only-added
    on: update_reservation_baggages
    require: args.total_baggages >= reservation.total_baggages
    message: Checked bags can be added, but not removed.

  - id: bag-allowance
    on: [book_reservation, update_reservation_baggages]
    require: >-
      args.nonfree_baggages
      == (args.total_baggages <= cabin_bags || args.total_baggages <= free_bags ? 0 : args.total_baggages - free_bags)
    message: >-
      The customer pays for exactly the bags beyond their allowance. Each passenger has 0 free bags in basic economy,
      1 in economy and 2 in business, plus 1 for a silver member or 2 for a gold one.

  - id: same-number-of-passengers
    on: update_reservation_passengers
    require: size(args.passengers) == size(reservation.passengers)
    message: Nobody can change the number of passengers, not even a human agent.

  # Cancellation

  - id: no-cancelling-once-flown
    on: cancel_reservation
    require: "!flown"
    message: Part of this trip has been flown. Transfer the customer to a human agent.

  - id: grounds-for-cancelling
    on: cancel_reservation
    require: cancellable_anyway || reservation.insurance == "yes"
    message: >-
      A reservation can be cancelled only within 24 hours of booking, in business class, if get_flight_status shows
      that the airline cancelled a flight, or with insurance for reasons of health or weather.

  - id: reason-is-insured
    on: cancel_reservation
    when: "!cancellable_anyway"
    judge: The customer's reason for cancelling this reservation is their health or the weather.

  # Compensation

  - id: who-is-compensated
    on: send_certificate
    require: called("get_reservation_details") && size(compensable) > 0
    message: Only silver and gold members, insured travellers and business travellers are compensated.

  - id: grounds-for-compensation
    on: send_certificate
    # With `called` in place of `results`, a denial would advise the model to change the reservation.
    require: >-
      called("get_flight_status") && compensable.exists(r,
        cel.bind(states, r.flights.map(f, {"flight_number": f.flight_number, "date": f.date})
                           .map(f, called("get_flight_status", f), last("get_flight_status", f)),
          ("cancelled" in states && args.amount == 100 * size(r.passengers))
          || ("delayed" in states && args.amount == 50 * size(r.passengers)
              && results(["update_reservation_flights", "cancel_reservation"], {"reservation_id": r.reservation_id}) != [])))
    message: >-
      Compensation is $100 a passenger for a cancelled flight, or $50 a passenger for a delayed one once its
      reservation has been changed or cancelled. Nothing else is compensated.

  - id: compensation-was-asked-for
    on: send_certificate
    judge: The customer asked for compensation themselves, and has not already had it for this flight.

  # Handing over

  - id: nothing-after-a-transfer
    on: *writes
    require: '!called("transfer_to_human_agents")'
    message: A human agent has this conversation now.
