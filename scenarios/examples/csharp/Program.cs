// A handler and its client, on HttpClient alone.

var parley = new Parley(
    Environment.GetEnvironmentVariable("PARLEY_API_URL") ?? "http://127.0.0.1:8423",
    Environment.GetEnvironmentVariable("NATS_USER"),
    Environment.GetEnvironmentVariable("NATS_PASSWORD"));

try
{
    switch (args)
    {
        case ["serve"]:
            await Handler.Serve(parley);
            return 0;
        case ["book", var show, var seats, var id]:
            var outcome = await parley.Call<Outcome>(Handler.Service, show, id, new Booking(int.Parse(seats)));
            Console.WriteLine($"{(outcome.Booked ? "booked" : "not booked")}, {outcome.Left} left");
            return 0;
        case ["left", var show]:
            var found = await parley.Read<FoundGroup<Show>>("group", Handler.Service, new { group = show });
            Console.WriteLine((found.State ?? Handler.NewShow).Left);
            return 0;
        default:
            Console.Error.WriteLine("usage: serve | book SHOW SEATS ID | left SHOW");
            return 2;
    }
}
catch (RefusedException refused)
{
    Console.Error.WriteLine(refused.Message);
    return 1;
}
