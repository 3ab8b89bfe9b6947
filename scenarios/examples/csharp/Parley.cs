using System.Net;
using System.Net.Http.Headers;
using System.Net.Http.Json;
using System.Text;
using System.Text.Json;

/// <summary>A request that the broker has refused, with a code such as "lock_lost".</summary>
sealed class RefusedException(string code, string message) : Exception($"{code}: {message}");

/// <summary>A broker's HTTP API. Each request is sent again until the broker has judged it.</summary>
sealed class Parley
{
    public static readonly JsonSerializerOptions Json =
        new() { PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower };

    readonly HttpClient http;

    public Parley(string url, string? user, string? password)
    {
        http = new HttpClient { BaseAddress = new Uri(url) };
        if (user is not null)
        {
            var credentials = Convert.ToBase64String(Encoding.UTF8.GetBytes($"{user}:{password}"));
            http.DefaultRequestHeaders.Authorization = new AuthenticationHeaderValue("Basic", credentials);
        }
    }

    /// <summary>Asks a service, and returns its answer. A repeat with the same id gets the same one.</summary>
    public Task<T> Call<T>(string service, string group, string id, object body) =>
        Send<T>($"/v1/call/{service}", body, ("Parley-Group", group), ("Idempotency-Key", id));

    /// <summary>Acts as a service. A commit, or a command that writes, needs an id to be safe to repeat.</summary>
    public Task<T> Api<T>(string verb, string name, object request) => Send<T>($"/v1/api/{verb}/{name}", request);

    /// <summary>Reads what a service holds, with no lock.</summary>
    public Task<T> Read<T>(string verb, string name, object request) => Send<T>($"/v1/read/{verb}/{name}", request);

    async Task<T> Send<T>(string path, object body, params (string Name, string Value)[] headers)
    {
        while (true)
        {
            using var request = new HttpRequestMessage(HttpMethod.Post, path);
            request.Content = JsonContent.Create(body, options: Json);
            foreach (var (name, value) in headers)
            {
                request.Headers.Add(name, value);
            }
            try
            {
                using var response = await http.SendAsync(request);
                return await ReadReply<T>(response);
            }
            catch (Exception error) when (error is HttpRequestException or TaskCanceledException)
            {
                Console.Error.WriteLine($"{path}: {error.Message} Trying again.");
                await Task.Delay(TimeSpan.FromSeconds(1));
            }
        }
    }

    static async Task<T> ReadReply<T>(HttpResponseMessage response)
    {
        if (response.StatusCode is HttpStatusCode.InternalServerError or HttpStatusCode.BadGateway
            or HttpStatusCode.ServiceUnavailable)
        {
            throw new HttpRequestException($"The status is {response.StatusCode}.");
        }
        if (response.IsSuccessStatusCode)
        {
            return (await response.Content.ReadFromJsonAsync<T>(Json))!;
        }
        var refusal = (await response.Content.ReadFromJsonAsync<Refusal>(Json))!;
        throw new RefusedException(refusal.Error.Code, refusal.Error.Message);
    }

    record Refusal(Error Error);

    record Error(string Code, string Message);
}

// The parts of the replies that this program reads. /v1/openapi.json has them all.
record Received(Delivery[] Deliveries);

record Delivery(string Tx, string Group, JsonElement State, Message[] Messages);

record Message(string Type, string? Handle, JsonElement Body);

record FoundGroup<TState>(TState? State);
