package broker

import (
	"cmp"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func (c *commit) post(op *messages.Op, result *messages.Result) *messages.Error {
	subscribers := c.catalog.Subscribers(op.To)
	payload := sendContent{op: op, shared: subscribers != nil}
	payload.form, payload.body = events.StoredBody(&op.Body)
	if subscribers == nil {
		return c.postOne(c.catalog.Intern(op.To), &payload, result)
	}
	if refusal := c.countTopicPosts(len(subscribers)); refusal != nil {
		return refusal
	}
	first := c.change.LastDialog + 1
	result.Sends = make([]messages.Result, len(subscribers))
	for i, service := range subscribers {
		if refusal := c.postOne(service, &payload, &result.Sends[i]); refusal != nil {
			return refusal.Code.Errorf("for subscriber %s of topic %s: %s",
				messages.Quote(service), messages.Quote(op.To), refusal.Message)
		}
	}
	result.Dialog = result.Sends[0].Dialog
	fanout := &events.Fanout{Topic: op.To, FirstDialog: first, LastDialog: first + uint64(len(subscribers)) - 1}
	c.change.Cause.Fanouts = append(c.change.Cause.Fanouts, fanout)
	return nil
}

// countTopicPosts bounds those of a commit, and of a batch, which is one step of the broker.
func (c *commit) countTopicPosts(count int) *messages.Error {
	if c.topicPosts == 0 && c.caller.topicPosts >= messages.MaxOps {
		return messages.Busy.Errorf("the topics of this batch have made %d posts already; send this request again",
			messages.MaxOps)
	}
	c.topicPosts += count
	c.caller.topicPosts += count
	if c.topicPosts > messages.MaxOps {
		return messages.TooLarge.Errorf("the commit's topics would make over %d posts, which is the limit; split it",
			messages.MaxOps)
	}
	return nil
}

func (c *commit) postOne(service string, payload *sendContent, result *messages.Result) *messages.Error {
	op := payload.op
	contract, refusal := c.contractFor(c.caller.Name, service, op.Contract, true)
	if refusal != nil {
		return refusal
	}
	messageType, badContent := c.checkContent(c.revision(contract), messages.Initiator, payload)
	due, badTime := c.due(op.At, op.Delay)
	if refusal := cmp.Or(badContent, badTime); refusal != nil {
		return refusal
	}
	form, body := c.storedAs(messageType, payload.form, payload.body)
	message := &events.Message{
		Origin: c.change.Origin, Type: messageType, SentAt: c.now, Form: form, Headers: op.Headers,
		Subject: c.caller.item.Subject,
	}
	post := reuse(&c.reused.post, group.Post{
		Endpoint: &events.Endpoint{Peer: c.caller.Name, Contract: contract},
		Message:  content.Loaded{Message: message, Body: body},
	})
	if due.At > c.now {
		post.Due = due
	}
	result.Dialog, refusal = c.placePost(group.Name{Owner: service, Name: op.ToGroup}, post)
	return refusal
}

// placePost sends a post to the broker that has its group, and returns the id of its dialog.
func (c *commit) placePost(to group.Name, post *group.Post) (string, *messages.Error) {
	sender := c.caller.Name
	id := c.postID(to.Owner)
	if otherBroker := c.homeOf(to.Owner, to.Name, sender, id.name); otherBroker != "" {
		return events.DialogNameAt(c.postRemote(otherBroker, to, post, id), c.config.Name), nil
	}
	// The id of any other post has been looked up already, and is remembered with its reply.
	isSubscribersID := id.name != "" && to.Owner != c.caller.target
	if isSubscribersID {
		first, refusal := c.firstWith(sender, to.Owner, id)
		if refusal != nil {
			return "", refusal
		}
		if first != nil {
			// The subscribers' numbers follow each other.
			c.change.NextDialog()
			return c.receipts.Results(first)[0].Dialog, nil
		}
	}
	if refusal := c.checkDepth(to.Owner); refusal != nil {
		return "", refusal
	}
	dialog := events.DialogName(c.postTo(to, post))
	if isSubscribersID {
		c.rememberID(sender, to.Owner, id, dialog)
	}
	return dialog, nil
}

// postTo gives a post its dialog, and returns the number of that. A group without a name is generated.
func (b *Broker) postTo(to group.Name, post *group.Post) uint64 {
	id := events.InitiatorOf(b.change.NextDialog()).Peer()
	if to.Name == "" {
		to.Name = id.Group()
	}
	post.Endpoint.Id = uint64(id)
	post.Endpoint.ContractRevision = b.revision(post.Endpoint.Contract)
	b.prioritize(to.Owner, post.Endpoint)
	b.askGroup(to, post)
	return id.Dialog()
}
