using System.Text.Json;

record Booking(int Seats);

record Outcome(bool Booked, int Left);

/// <summary>The state of one show, which is a conversation group.</summary>
record Show(int Left);

/// <summary>Sells the seats of each show. Any number of copies may run, as a show has one holder at a time.</summary>
static class Handler
{
    public const string Service = "seats";
    public static readonly Show NewShow = new(Left: 10);

    public static async Task Serve(Parley parley)
    {
        while (true)
        {
            var received = await parley.Api<Received>("receive", Service, new { wait = "30s" });
            foreach (var delivery in received.Deliveries)
            {
                await TakeTurn(parley, delivery);
            }
        }
    }

    static async Task TakeTurn(Parley parley, Delivery delivery)
    {
        try
        {
            var commit = new { id = Guid.NewGuid(), delivery.Tx, ops = Decide(delivery) };
            await parley.Api<JsonElement>("commit", Service, commit);
        }
        catch (Exception error)
        {
            await RollBack(parley, delivery, error.Message);
        }
    }

    static async Task RollBack(Parley parley, Delivery delivery, string reason)
    {
        try
        {
            await parley.Api<JsonElement>("rollback", Service, new { delivery.Tx, reason });
        }
        catch (RefusedException refused)
        {
            // The lock is lost, so the message comes again in any case.
            Console.Error.WriteLine($"{delivery.Group}: {reason}; {refused.Message}");
        }
    }

    /// <summary>Returns operations that take effect together, as the message is consumed.</summary>
    static object[] Decide(Delivery delivery)
    {
        var message = delivery.Messages[0];
        var end = new { op = "end", message.Handle };
        if (message.Type is "parley/end" or "parley/error")
        {
            return [end];
        }
        var seats = message.Body.Deserialize<Booking>(Parley.Json)!.Seats;
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(seats);
        var show = delivery.State.Deserialize<Show>(Parley.Json) ?? NewShow;
        if (seats > show.Left)
        {
            return [new { op = "send", message.Handle, body = new Outcome(false, show.Left) }, end];
        }
        var left = show.Left - seats;
        return
        [
            new { op = "set_state", value = new Show(left) },
            new { op = "state", command = "Increment", key = "sold", value = seats, ttl = "30d" },
            new { op = "send", message.Handle, body = new Outcome(true, left) },
            end,
        ];
    }
}
